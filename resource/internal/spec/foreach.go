package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"regexp"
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

// ForEach says how the children of a key become files.
type ForEach struct {
	Folder string // the key
	// Root is the absolute folder that holds all of the files, and sample the path of one under it.
	Root      string
	sample    []string
	typedRoot string
	// inFolder says that a child's name is part of a folder's.
	inFolder bool

	rendering sync.Mutex
	dest      *template.Template
}

var (
	action = regexp.MustCompile(`(?s){{.*?}}`)
	// dataUse is the dot, or a field of it.
	dataUse = regexp.MustCompile(`[\s({$]\.(\w*)`)
)

// Item is what dest and the template see of a child.
type Item struct{ Name, Key string }

// Item returns the child of that name.
func (f *ForEach) Item(name string) Item { return Item{name, path.Join(f.Folder, name)} }

func decodeForEach(s *Resource, e tomlfile.Entry) error {
	key, err := e.String()
	if err != nil {
		return err
	}
	if key = strings.TrimSuffix(strings.TrimSpace(key), "/*"); strings.ContainsAny(key, "*?") || key == "" && e.Value() != "/*" {
		return e.Errorf(`for_each names one folder of keys, with no pattern; write it as in for_each = "/sites"`)
	}
	s.ForEach = &ForEach{Folder: path.Join("/", key)}
	return nil
}

// planForEach compiles dest, and has the children fetched whatever keys says: to see none would remove every file.
func (s *Resource) planForEach() (err error) {
	f, e := s.ForEach, s.entries["dest"]
	fixed, _, varies := strings.Cut(s.Dest, "{{")
	if _, given := s.entries["for_each"]; !given && varies {
		s.warn(e.Errorf("dest is a template only with for_each, so its braces are part of the file's name"))
	}
	if f == nil || s.Dest == "" {
		return nil
	}
	if !slices.ContainsFunc(s.Scope.Keys, func(key string) bool { return keypath.Within(f.Folder, path.Join("/", key)) }) {
		s.Scope.Keys = append(s.Scope.Keys, f.Folder)
	}
	if f.dest, err = template.Compile("dest", []byte(s.Dest), template.Options{Strict: true, Machine: s.opts.Machine}); err != nil {
		return e.Errorf("%v", err)
	}
	f.typedRoot = filepath.Dir(fixed + "x")
	if f.Root, err = filepath.Abs(f.typedRoot); err != nil {
		return err
	}
	_, one, err := f.render("one")
	_, two, _ := f.render("two")
	if (err != nil || one == two) && usesChild(s.Dest) {
		// It may be meant for names of a certain form, so only its literal text can be judged.
		one, _ = filepath.Abs(action.ReplaceAllString(s.Dest, "one"))
		two, err = filepath.Abs(action.ReplaceAllString(s.Dest, "two"))
	}
	switch {
	case err != nil:
		return cmp.Or(s.checkDest(), e.Errorf("%v", err))
	case one == two:
		return e.Errorf(`dest must differ for each child of for_each; write it as in dest = "/etc/nginx/conf.d/{{.Name}}.conf"`)
	}
	f.sample, f.inFolder = f.steps(one), filepath.Dir(one) != filepath.Dir(two)
	if f.sample[0] == ".." {
		return e.Errorf("dest must stay inside %s, the directory before its first {{", f.Root)
	}
	return nil
}

// checkDest returns the first fault that can be seen in dest without a render.
func (s *Resource) checkDest() error {
	if errs, _ := template.Check("dest", []byte(s.Dest), template.Options{}, template.Input{Roots: []string{"/"}, Data: Item{}}); len(errs) > 0 {
		return fmt.Errorf("%s: %s", s.At("dest"), errs[0])
	}
	return nil
}

// usesChild reports whether dest reads the child, and no field that a child lacks.
func usesChild(dest string) bool {
	uses := dataUse.FindAllStringSubmatch(strings.Join(action.FindAllString(dest, -1), ""), -1)
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use []string) bool { return use[1] != "" && use[1] != "Name" && use[1] != "Key" })
}

// Depth returns how many folders below Root its files are.
func (f *ForEach) Depth() int { return len(f.sample) - 1 }

// Typed returns one of its files as dest would spell it.
func (f *ForEach) Typed(path string) string {
	if steps := f.steps(path); steps[0] != ".." {
		return filepath.Join(f.typedRoot, filepath.Join(steps...))
	}
	return path
}

func (f *ForEach) render(name string) (typed, absolute string, err error) {
	f.rendering.Lock()
	defer f.rendering.Unlock()
	text, err := f.dest.Render(context.Background(), template.Input{Data: f.Item(name)})
	if err == nil {
		absolute, err = filepath.Abs(string(text))
	}
	return string(text), absolute, err
}

// steps splits the part of path that is under root.
func (f *ForEach) steps(path string) []string {
	rest, err := filepath.Rel(f.Root, path)
	if err != nil {
		rest = ".."
	}
	return strings.Split(rest, string(filepath.Separator))
}

// DestOf returns the file of a child, or why it can have none.
func (f *ForEach) DestOf(name string) (typed, absolute string, err error) {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return "", "", errors.New("its name holds a control character or is not UTF-8")
	}
	// A staged file gets a plain name, but its folder's reaches check_cmd, which may hand it to a second shell.
	if f.inFolder && strings.ContainsFunc(name, func(r rune) bool {
		return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+:@", r)
	}) {
		return "", "", errors.New("its name is used as a directory name, so it may contain only letters, digits and ._-+:@")
	}
	if typed, absolute, err = f.render(name); err != nil {
		return "", "", err
	}
	steps := f.steps(absolute)
	if len(steps) != len(f.sample) || !filepath.IsLocal(filepath.Join(steps...)) || steps[0] == "." {
		return "", "", errors.New("its name would change the directory of its file under " + f.Root)
	}
	for i, step := range steps {
		if step[0] == '.' && (f.sample[i][0] != '.' || strings.Contains(step, ".confd-")) {
			return "", "", errors.New("its file would be a hidden file")
		}
	}
	return typed, absolute, nil
}

// NameOf returns the child that key belongs to, or "".
func (f *ForEach) NameOf(key string) string {
	rest, ok := strings.CutPrefix(key, keypath.Folder(f.Folder))
	if name, _, _ := strings.Cut(rest, "/"); ok {
		return name
	}
	return ""
}

// Subtree yields key and those under it.
func Subtree(keys memkv.Snapshot, key string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if value, ok := keys.Get(key); !ok || yield(key, value) {
			keys.Prefixed(key + "/")(yield)
		}
	}
}

// HasSubtree reports whether there is key or one under it.
func HasSubtree(keys memkv.Snapshot, key string) bool {
	for range Subtree(keys, key) {
		return true
	}
	return false
}
