package template

import (
	"fmt"
	"path"
	"slices"
	"strings"
	text "text/template"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// pairs is the result of gets. As in the original confd, it is a type of its own,
// which reverse leaves alone, and templates can call its methods.
type pairs []memkv.Pair

func (p pairs) Len() int           { return len(p) }
func (p pairs) Less(i, j int) bool { return p[i].Key < p[j].Key }

func (p pairs) values() []string {
	values := make([]string, len(p))
	for i := range p {
		values[i] = p[i].Value
	}
	return values
}

func (t *Template) keyFuncs() text.FuncMap {
	return text.FuncMap{
		"exists": t.exists,
		"get":    t.get,
		"getv":   t.getv,
		"gets":   func(pattern string) (pairs, error) { return t.glob("gets", pattern) },
		"getvs":  t.getvs,
		"ls":     func(dir string) []string { return t.listed("ls", dir, t.run.Keys.List(dir)) },
		"tree":   t.tree,
		"lsdir":  func(dir string) []string { return t.listed("lsdir", dir, t.run.Keys.ListDirs(dir)) },
	}
}

func (t *Template) exists(key string) bool {
	t.run.read(aKey, key)
	_, ok := t.run.Keys.Get(key)
	if !ok {
		t.missed("exists", aKey, key)
	}
	return ok
}

func (t *Template) get(key string) (memkv.Pair, error) {
	value, err := t.getv(key)
	return memkv.Pair{Key: key, Value: value}, err
}

func (t *Template) getv(key string, fallback ...string) (string, error) {
	t.run.read(aKey, key)
	if value, ok := t.run.Keys.Get(key); ok {
		t.run.give(memkv.Pair{Key: key, Value: value}, false)
		return value, nil
	}
	if len(fallback) == 0 {
		return "", t.missingKey(key)
	}
	t.missed("getv", aKey, key)
	return fallback[0], nil
}

func (t *Template) glob(function, pattern string) (pairs, error) {
	t.run.read(aPattern, pattern)
	found, err := t.run.Keys.Glob(pattern)
	if err != nil {
		return nil, fault{
			fmt.Sprintf("the pattern %q is malformed", t.mask(pattern)),
			`close each "[", and put a backslash before a literal "[" or backslash`,
		}
	}
	if len(found) == 0 {
		t.missed(function, aPattern, pattern)
	}
	t.take(float64(itemSize * len(found)))
	t.run.orderPairs(found, len(literalFolder(pattern)))
	for _, p := range found {
		t.run.give(p, false)
	}
	return found, nil
}

func (t *Template) getvs(pattern string) ([]string, error) {
	found, err := t.glob("getvs", pattern)
	values := found.values()
	slices.Sort(values)
	return values, err
}

func (t *Template) listed(function, dir string, names []string) []string {
	t.run.read(aFolder, dir)
	t.take(float64(itemSize * len(names)))
	if len(names) == 0 {
		t.missed(function, aFolder, dir)
	}
	if t.run.needsListOrder(dir, names) {
		slices.SortFunc(names, compareIndexes)
	}
	return names
}

// tree returns the keys under dir as nested maps. A folder displaces a key of the
// same name, which always comes before it.
func (t *Template) tree(dir string) map[string]any {
	t.run.read(aFolder, dir)
	top, prefix := map[string]any{}, keypath.Folder(path.Clean(dir))
	for key, value := range t.run.Keys.Prefixed(prefix) {
		t.take(entrySize)
		folder := top
		name, rest, deeper := strings.Cut(key[len(prefix):], "/")
		for ; deeper; name, rest, deeper = strings.Cut(rest, "/") {
			inner, ok := folder[name].(map[string]any)
			if !ok {
				inner = map[string]any{}
				folder[name] = inner
			}
			folder = inner
		}
		folder[name] = value
		t.run.give(memkv.Pair{Key: key, Value: value}, false)
	}
	if len(top) == 0 {
		t.missed("tree", aFolder, dir)
	}
	return top
}

// read reports the path that a look-up depends on.
func (r *run) read(kind argKind, arg string) {
	if r.Read == nil {
		return
	}
	if kind == aPattern {
		if wild := strings.IndexAny(arg, `*?[\`); wild >= 0 {
			arg = arg[:max(0, strings.LastIndexByte(arg[:wild], '/'))]
		}
	}
	if !strings.HasPrefix(arg, "/") {
		arg = "/" + arg
	}
	r.Read(path.Clean(arg))
}

// literalFolder returns the start of pattern, up to a slash, that every match has.
func literalFolder(pattern string) string {
	if wild := strings.IndexAny(pattern, `*?[\`); wild >= 0 {
		pattern = pattern[:wild]
	}
	return pattern[:strings.LastIndexByte(pattern, '/')+1]
}

// give reports a value that the template is given.
func (r *run) give(p memkv.Pair, decrypted bool) {
	if r.Value != nil {
		r.Value(p, decrypted)
	}
}
