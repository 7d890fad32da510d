package resource

import (
	"cmp"
	"context"
	"io"
	"path/filepath"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/template"
)

// RenderTemplate writes to w what the template in r gives with every key under opts.Prefix.
// File is its name in errors, and partials the folder that include reads.
func RenderTemplate(ctx context.Context, feed *backends.Feed, opts Options, file string, r io.Reader, partials string, w io.Writer) error {
	source, err := spec.ReadAll(file, r)
	if err != nil {
		return err
	}
	tmpl, err := template.Compile(file, source, opts.Template)
	if err != nil {
		return err
	}
	// A template that looks nothing up needs no store.
	dry, lookUp := context.WithCancel(ctx)
	defer lookUp()
	in := template.Input{Roots: []string{"/"}, Include: spec.InFolder(filepath.Clean(partials)).Partial, Read: func(string) { lookUp() }}
	in.Certificate = certs.Kept(certs.Options{Dir: opts.CertificateDir, Sources: opts.Sources, Log: opts.log()}, func(memkv.Pair) {})
	content, err := tmpl.Render(dry, in)
	if dry.Err() != nil {
		scope := backends.Scope{Prefix: opts.Prefix, Keys: in.Roots, Sources: opts.Sources}
		readings, readErr := feed.Read(ctx, []backends.Scope{scope})
		if err := cmp.Or(readErr, readings[0].Err); err != nil {
			return err
		}
		in.Keys = opts.Overlay.Apply(ctx, feed, scope, readings[0]).Keys
		in.Read, in.Hint = nil, func(hint string) { opts.log().Warn(hint) }
		content, err = tmpl.Render(ctx, in)
	}
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}
