package template

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// argKind is what the argument of a look-up names.
type argKind int

const (
	aKey argKind = iota
	aPattern
	aFolder
)

const masked = "***"

// missed gives the hint, if any, for a look-up that found nothing and did not fail.
func (t *Template) missed(function string, kind argKind, arg string) {
	switch {
	case t.wantsHint(hintUnderscore) && t.run.foundWithSlashes(kind, arg):
		t.hint(hintUnderscore, function, arg, func() fault { return t.underscoreFault(arg) })
	case t.wantsHint(hintAccents) && t.run.otherAccents(kind, arg):
		t.hint(hintAccents, function, arg, func() fault { return t.accentFault(arg) })
	case t.wantsHint(hintOutside) && t.run.outside(kind, arg):
		t.hint(hintOutside, function, arg, func() fault { return t.outsideFault(arg) })
	}
}

// missingKey is the error for a key that must exist.
func (t *Template) missingKey(key string) fault {
	switch {
	case t.run.foundWithSlashes(aKey, key):
		return t.underscoreFault(key)
	case t.run.otherAccents(aKey, key):
		return t.accentFault(key)
	case t.run.outside(aKey, key):
		return t.outsideFault(key)
	}
	shown := t.mask(key)
	cause := fmt.Sprintf("key %q does not exist", shown)
	if shown == key { // what is near a masked key would give it away
		if near := nearestKeys(t.run.Keys, key); len(near) > 0 {
			cause += " (nearest: " + strings.Join(near, ", ") + ")"
		}
	}
	return fault{cause, "set it in the store, test for it with exists, or give getv a default"}
}

func (t *Template) underscoreFault(arg string) fault {
	shown, other := t.mask(arg), `the name with "/" for each "_"`
	if shown == arg {
		other = fmt.Sprintf("%q", withSlashes(arg))
	}
	return fault{
		fmt.Sprintf("%q does not exist, but %s does", shown, other),
		`look that up instead, as the env backend reads each "_" as "/"`,
	}
}

func (t *Template) outsideFault(arg string) fault {
	f := fault{
		fmt.Sprintf("%q finds nothing, because it is outside the resource's keys %q", t.mask(arg), t.run.Roots),
		"add it, or a folder above it, to keys",
	}
	if !strings.HasPrefix(arg, "/") {
		f.fix = `start it with "/"`
	}
	return f
}

func withSlashes(arg string) string { return path.Clean(strings.ReplaceAll(arg, "_", "/")) }

// foundWithSlashes reports whether arg would find something if its underscores were slashes.
func (r *run) foundWithSlashes(kind argKind, arg string) bool {
	return strings.Contains(arg, "_") && r.finds(kind, withSlashes(arg))
}

func (r *run) finds(kind argKind, arg string) bool {
	switch kind {
	case aPattern:
		found, _ := r.Keys.Glob(arg)
		return len(found) > 0
	case aFolder:
		return hasPrefix(r.Keys, keypath.Folder(arg))
	}
	_, ok := r.Keys.Get(arg)
	return ok
}

func hasPrefix(keys memkv.Snapshot, prefix string) bool {
	for range keys.Prefixed(prefix) {
		return true
	}
	return false
}

// cleanRoots spells each root with a leading slash and no trailing one, so the top is "".
func cleanRoots(roots []string) []string {
	clean := make([]string, len(roots))
	for i, root := range roots {
		clean[i] = strings.TrimSuffix(path.Join("/", strings.TrimSuffix(root, "/*")), "/")
	}
	return clean
}

// outside reports whether no key under the resource's roots could have answered arg.
func (r *run) outside(kind argKind, arg string) bool {
	if !strings.HasPrefix(arg, "/") {
		return arg != ""
	}
	if kind == aFolder {
		arg = strings.TrimSuffix(path.Clean(arg), "/")
	}
	return !slices.ContainsFunc(r.roots, func(root string) bool { return reaches(kind, arg, root) })
}

// reaches reports whether arg can name root or something under it.
func reaches(kind argKind, arg, root string) bool {
	more := true
	for want := range strings.SplitSeq(root, "/") {
		if !more {
			return kind == aFolder // a listing above root shows the way down to it
		}
		var part string
		part, arg, more = strings.Cut(arg, "/")
		same := part == want
		if !same && kind == aPattern {
			ok, err := path.Match(part, want)
			same = ok || err != nil // a class that holds a slash was cut in two
		}
		if !same {
			return false
		}
	}
	return true
}
