// Package template compiles confd templates and renders them from a snapshot of keys.
//
// Errors and hints are one line, "file:line:column: cause; fix", and never hold a store value.
package template

import (
	"context"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"strings"
	text "text/template"
	"text/template/parse"

	"github.com/confd/confd/memkv"
)

// Options are the settings that a template is compiled with.
type Options struct {
	// Keyring serves cget, cgets, cgetv and cgetvs. Without one, a template that names them does not compile.
	Keyring *Keyring
	// Strict makes an error of any use of a missing map key. Without it, only printing one is.
	Strict bool
	// Machine, unless nil, stands in for the real one.
	Machine *Machine
	// Delimiters hold for the template and its partials.
	Delimiters Delimiters
}

// Input is what one render sees.
type Input struct {
	Keys memkv.Snapshot
	// Roots are the resource's keys, as typed. They hide nothing, and serve to explain a look-up outside them.
	Roots []string
	// Hint, unless nil, is told of each likely mistake, once in the life of a Template.
	Hint func(message string)
	// Data is the template's dot.
	Data any
	// Read, unless nil, is told of every look-up, found or not. The result of the look-up can change
	// only if the key at path, which is clean and absolute, or a key below it changes.
	Read func(path string)
	// Value, unless nil, is told of every value that the template is given. One that is
	// decrypted comes a second time, as plain text.
	Value func(p memkv.Pair, decrypted bool)
	// Env, unless nil, is told when a template or partial runs that reads environment variables.
	Env func()
	// EnvFile, unless nil, is told of each value that getenvFile finds, under the name of its variable.
	EnvFile func(p memkv.Pair)
	// Certificate answers pkiCert. If it is nil, a placeholder does. Its error is shown, and reads "cause; fix".
	Certificate func(CertificateRequest) (Certificate, error)
	// Include, unless nil, supplies a partial and the path to show for it. Name is clean, slash-separated
	// and local. The text of err is shown only if name is a string in the template.
	Include func(name string) (file string, source []byte, err error)
}

// Template is a compiled template. It renders one Input at a time: calls to Render must not overlap.
type Template struct {
	file                 string
	source               string
	opts                 Options
	root                 *text.Template
	trees                map[string]*parse.Tree
	readsFiles, readsEnv bool
	// decodes is set if the template can come by numbers from JSON, YAML or Sprig. Others print as text/template has it.
	decodes  bool
	partials map[string]*Template // by name; only the outermost template has any

	resolver resolver
	maxBytes int

	checkpoints map[*byte]checkpoint
	hints       hintLog
	lastSize    int  // of the output, which is likely to be that of the next
	run         *run // nil between renders
}

// run is the state of one render, which a template shares with its partials.
type run struct {
	Input
	ctx      context.Context
	roots    []string // Input.Roots, cleaned
	top      *Template
	callers  []caller             // the includes under way, outermost first
	included map[string]*Template // so that each partial is asked for once
	out      buffer
	held     int // bytes in out and in the buffers of the callers
	memory   memory
	depth    int
	steps    int
	at       parse.Pos // the last checkpoint passed
	err      error
}

// Compile parses source. File is the path shown in errors.
func Compile(file string, source []byte, opts Options) (*Template, error) {
	t := newTemplate(file, string(source), opts)
	if err := t.compile(); err != nil {
		return nil, err
	}
	return t, nil
}

func newTemplate(file, source string, opts Options) *Template {
	return &Template{
		file:   file,
		source: source,
		opts:   opts,
		// A template can define or call itself by its base name. text/template uses that name as a format.
		root:     text.New(strings.ReplaceAll(filepath.Base(file), "%", "_")),
		resolver: resolver{timeout: dnsTimeout},
		maxBytes: maxBytes,
		hints:    hintLog{seed: maphash.MakeSeed()},
	}
}

func (t *Template) compile() error {
	if err := t.load(); err != nil {
		return err
	}
	used, err := t.bind()
	if err != nil {
		return err
	}
	if err := t.noteClashes(); err != nil {
		return err
	}
	for name, tree := range t.trees {
		t.addGuards(tree.Root, used)
		t.addCheckpoints(tree.Root, 1)
		if _, err := t.root.AddParseTree(name, tree); err != nil {
			return t.parseError(err)
		}
	}
	t.root.Funcs(used)
	if t.opts.Strict {
		t.root.Option("missingkey=error")
	}
	return nil
}

// load sets t.trees.
func (t *Template) load() (err error) {
	// The parser would see no action in UTF-16, and the template itself would become the config.
	if at := strings.Index(t.source, t.opts.Delimiters.leftInUTF16()); at >= 0 {
		line := 1 + strings.Count(t.source[:at], "\n")
		return t.newError(fmt.Sprintf("%s:%d", t.file, line), at, fault{"the file is UTF-16, in which " + t.opts.Delimiters.left() + " is not recognized", "save it as UTF-8"})
	}
	if err := t.checkNesting(); err != nil {
		return err
	}
	if t.trees, err = t.parse(t.source); err != nil {
		return t.parseError(err)
	}
	return nil
}

func (t *Template) parse(source string) (map[string]*parse.Tree, error) {
	trees, tree := map[string]*parse.Tree{}, parse.New(t.root.Name())
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(source, t.opts.Delimiters.left(), t.opts.Delimiters.right(), trees)
	return trees, err
}

// ReadsFiles reports whether t calls fileExists, getenvFile or include, so that its output can change while its keys do not.
func (t *Template) ReadsFiles() bool { return t.readsFiles }

// Render returns the output of t for in. If ctx ends first, the error wraps its cause.
func (t *Template) Render(ctx context.Context, in Input) ([]byte, error) {
	r := &run{Input: in, ctx: ctx, roots: cleanRoots(in.Roots), top: t}
	r.out.last = make([]byte, 0, min(t.lastSize, chunkSize))
	t.run = r
	defer r.release()

	done := make(chan struct{})
	go func() { // a goroutine of its own, which abort can end
		defer close(done)
		t.execute(t.root, in.Data)
	}()
	<-done

	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s: the render was stopped: %w", t.file, context.Cause(ctx))
	case r.err != nil:
		return nil, r.err
	}
	t.lastSize = r.held
	return r.out.bytes(), nil
}

// release lets go of the keys and the output.
func (r *run) release() {
	r.memory.release()
	r.top.run = nil
	for _, partial := range r.included {
		partial.run = nil
	}
}

// execute runs body, which is t's root or one of its defines, and returns only if that succeeds.
func (t *Template) execute(body *text.Template, data any) {
	defer func() {
		if recover() != nil { // what it says may quote a value
			t.run.abort(t.errorAt(t.run.at, unexplained("the template")))
		}
	}()
	if t.tellClashes(); t.readsEnv && t.run.Env != nil {
		t.run.Env()
	}
	if err := body.Execute(output{t}, data); err != nil {
		t.run.abort(t.execError(err))
	}
}
