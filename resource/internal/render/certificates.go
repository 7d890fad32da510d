package render

import (
	"context"
	"slices"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
	"github.com/confd/confd/template"
)

// run renders the i-th resource. A render that has asked for new certificates is repeated once they are
// issued, so that it waits for all of them at once, and without the template, which other children need.
func (j *job) run(ctx context.Context, i int, e *edition, isEdit bool) (o *output, err error) {
	for {
		o = &output{}
		var waits []<-chan struct{}
		in := j.input(i, e, o)
		in.Certificate = func(request template.CertificateRequest) (template.Certificate, error) {
			use, wait := j.Certificates.Ask(j.generation, j.Resources[i].Scope.Sources, request)
			if wait != nil {
				waits = append(waits, wait)
			}
			j.Input.Secrets.Decrypt("", use.Secret())
			// A certificate alone is no secret, but a rollback to it would part it from its key.
			o.certificates, o.private = append(o.certificates, use), true
			o.volatile = o.volatile || use.Secret().Value == "" // a placeholder must not outlast Noop
			return use.Result(j.Noop || wait != nil, func() { o.secret = true })
		}
		if o.content, err = e.render(ctx, in, isEdit); len(waits) == 0 {
			return o, err
		}
		for _, wait := range waits {
			select {
			case <-wait:
			case <-ctx.Done():
				return &output{reads: o.reads}, ctx.Err()
			}
		}
	}
}

// certified pairs each dest with the answers that uses gives for its resource.
func (j *job) certified(uses func(i int) []certs.Use) (files []certs.File) {
	for i := range min(len(j.Resources), len(j.files)) {
		if !j.gone() {
			files = append(files, certs.File{Resource: j.files[i].Resource, Dest: j.files[i].Path, Uses: uses(i)})
		}
	}
	return files
}

// certificates returns those in the content of c.
func (c *Change) certificates() []certs.File {
	return c.certified(func(i int) []certs.Use {
		if i < len(c.outputs) {
			return c.outputs[i].certificates
		}
		return nil
	})
}

// noteHalves finds the certificates and keys that dest has without their other half, and is about to lose.
func (c *Change) noteHalves(s *spec.Resource, dest string, o *output) {
	if len(o.certificates) > 0 || c.kind == status.Rollback && len(s.Certificates) > 0 {
		kept := apply.Halves(o.content)
		c.halves = append(c.halves, slices.DeleteFunc(apply.HalvesIn(dest), func(h apply.Half) bool { return slices.Contains(kept, h) })...)
	}
}
