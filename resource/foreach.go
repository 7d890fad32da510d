package resource

import (
	"context"
	"errors"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/internal/tomlfile"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/template"
)

// forEach says how the children of a key become files.
type forEach struct {
	folder string // the key
	// root is the absolute folder that holds all of the files, and sample the path of one under it.
	root      string
	sample    []string
	typedRoot string
	// inFolder says that a child's name is part of a folder's.
	inFolder bool

	rendering sync.Mutex
	dest      *template.Template
}

// item is what dest and the template see of a child.
type item struct{ Name, Key string }

func (f *forEach) item(name string) item { return item{name, path.Join(f.folder, name)} }

func decodeForEach(s *spec, e tomlfile.Entry) error {
	key, err := e.String()
	if err != nil {
		return err
	}
	if key = strings.TrimSuffix(strings.TrimSpace(key), "/*"); strings.ContainsAny(key, "*?") || key == "" && e.Value() != "/*" {
		return e.Errorf(`for_each names one folder of keys, with no pattern; write it as in for_each = "/sites"`)
	}
	s.each = &forEach{folder: path.Join("/", key)}
	return nil
}

// planForEach compiles dest, and has the children fetched whatever keys says: to see none would remove every file.
func (s *spec) planForEach() (err error) {
	f, e := s.each, s.entries["dest"]
	fixed, _, varies := strings.Cut(s.dest, "{{")
	if _, given := s.entries["for_each"]; !given && varies {
		s.warn(e.Errorf("dest is a template only with for_each, so its braces are part of the file's name"))
	}
	if f == nil || s.dest == "" {
		return nil
	}
	if !slices.ContainsFunc(s.scope.Keys, func(key string) bool { return keypath.Within(f.folder, path.Join("/", key)) }) {
		s.scope.Keys = append(s.scope.Keys, f.folder)
	}
	if f.dest, err = template.Compile("dest", []byte(s.dest), template.Options{Strict: true}); err != nil {
		return e.Errorf("%v", err)
	}
	f.typedRoot = filepath.Dir(fixed + "x")
	if f.root, err = filepath.Abs(f.typedRoot); err != nil {
		return err
	}
	_, one, err := f.render("one")
	_, two, _ := f.render("two")
	switch {
	case err != nil:
		return e.Errorf("%v", err)
	case one == two:
		return e.Errorf(`dest must differ for each child of for_each; write it as in dest = "/etc/nginx/conf.d/{{.Name}}.conf"`)
	}
	f.sample, f.inFolder = f.steps(one), filepath.Dir(one) != filepath.Dir(two)
	if f.sample[0] == ".." {
		return e.Errorf("dest must stay inside %s, the folder before its first {{", f.root)
	}
	return nil
}

func (f *forEach) render(name string) (typed, absolute string, err error) {
	f.rendering.Lock()
	defer f.rendering.Unlock()
	text, err := f.dest.Render(context.Background(), template.Input{Data: f.item(name)})
	if err == nil {
		absolute, err = filepath.Abs(string(text))
	}
	return string(text), absolute, err
}

// steps splits the part of path that is under root.
func (f *forEach) steps(path string) []string {
	rest, err := filepath.Rel(f.root, path)
	if err != nil {
		rest = ".."
	}
	return strings.Split(rest, string(filepath.Separator))
}

// destOf returns the file of a child, or why it can have none.
func (f *forEach) destOf(name string) (typed, absolute string, err error) {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return "", "", errors.New("its name holds a control character or is not UTF-8")
	}
	// A staged file gets a plain name, but its folder's reaches check_cmd, which may hand it to a second shell.
	if f.inFolder && strings.ContainsFunc(name, func(r rune) bool {
		return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+:@", r)
	}) {
		return "", "", errors.New("its name is for a folder, and so may hold only letters, digits and ._-+:@")
	}
	if typed, absolute, err = f.render(name); err != nil {
		return "", "", err
	}
	steps := f.steps(absolute)
	if len(steps) != len(f.sample) || !filepath.IsLocal(filepath.Join(steps...)) || steps[0] == "." {
		return "", "", errors.New("its file would leave its place under " + f.root)
	}
	for i, step := range steps {
		if step[0] == '.' && (f.sample[i][0] != '.' || strings.Contains(step, ".confd-")) {
			return "", "", errors.New("its file would be hidden")
		}
	}
	return typed, absolute, nil
}

// nameOf returns the child that key belongs to, or "".
func (f *forEach) nameOf(key string) string {
	rest, ok := strings.CutPrefix(key, keypath.Folder(f.folder))
	if name, _, _ := strings.Cut(rest, "/"); ok {
		return name
	}
	return ""
}

// subtree yields key and those under it.
func subtree(keys memkv.Snapshot, key string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if value, ok := keys.Get(key); !ok || yield(key, value) {
			keys.Prefixed(key + "/")(yield)
		}
	}
}

func hasSubtree(keys memkv.Snapshot, key string) bool {
	for range subtree(keys, key) {
		return true
	}
	return false
}
