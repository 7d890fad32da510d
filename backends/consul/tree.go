package consul

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/confd/confd/memkv"
)

// fewPrefixes is how many prefixes get an area each with no look at what lies between them.
const fewPrefixes = 3

// tree is the keys that one call reads. Names here are Consul's with a slash in front.
type tree struct {
	// prefixes are those that can be read, and outermost those of them that begin with no other.
	prefixes, outermost []string
	omitted             []string
	areas               []*area

	keys memkv.Snapshot
	// filtered says that a reply has hidden keys, and cost is roughly the bytes that were asked for.
	// A watch resets both for each change.
	filtered atomic.Bool
	cost     atomic.Int64
}

// area is what one blocking query covers: a prefix, or the text with which several begin.
type area struct {
	root string
	// outline was taken before the keys were read, so any write that they lack shows in a new one.
	outline
	// vain counts the times in a row that its query has woken for other keys.
	vain atomic.Int32
}

func (a *area) span() memkv.Span { return memkv.Span{Text: a.root} }

// keep sets the prefixes to those that have not failed.
func (t *tree) keep(prefixes []string, failed map[string]error) {
	t.prefixes, t.outermost = nil, nil
	for _, prefix := range prefixes {
		if failed[prefix] != nil {
			continue
		}
		if t.prefixes = append(t.prefixes, prefix); !t.fetches(prefix) {
			t.outermost = append(t.outermost, prefix)
		}
	}
}

// fetches reports whether name begins with a prefix, and is in no omitted folder.
func (t *tree) fetches(name string) bool {
	i, found := slices.BinarySearch(t.outermost, name)
	return (found || i > 0 && strings.HasPrefix(name, t.outermost[i-1])) &&
		!slices.ContainsFunc(t.omitted, func(folder string) bool { return strings.HasPrefix(name, folder) })
}

// needs reports whether a name in an outline may stand for keys that are fetched.
func (t *tree) needs(name string) bool { return t.fetches(name) || holdsAny(name, t.outermost) }

// owns reports whether o shows only keys that are fetched.
func (t *tree) owns(o outline) bool {
	return !slices.ContainsFunc(o.top, func(name string) bool { return !t.fetches(name) || holdsAny(name, t.omitted) })
}

// holdsAny reports whether name is a folder with one of the sorted paths below it.
func holdsAny(name string, paths []string) bool {
	i, _ := slices.BinarySearch(paths, name)
	return strings.HasSuffix(name, "/") && i < len(paths) && strings.HasPrefix(paths[i], name)
}

// plan divides the prefixes into areas that hold no other keys, as far as the limit on blocking
// queries allows. It returns the outline of each, and adds to failed the prefixes that cannot be listed.
func (s *session) plan(ctx context.Context, t *tree, token string, failed map[string]error) (outlines []outline, _ error) {
	for todo := [][]string{t.prefixes}; len(todo) > 0; todo = todo[1:] {
		root, parts := divide(todo[0])
		shared := root != todo[0][0]
		if shared && (len(t.outermost) <= fewPrefixes || !addressable(root)) {
			todo = append(todo, parts...)
			continue
		}
		o, err := s.outline(ctx, memkv.Span{Text: root}, query{token: token})
		_, busy := s.busy.Load(root)
		switch {
		case isDenied(err) || isBadName(err):
			if !shared {
				if failed[root] = listDenial(root); isBadName(err) {
					failed[root] = badName(root)
				}
			}
			todo = append(todo, parts...)
		case err != nil:
			return nil, err
		case shared && (busy || o.filtered || !t.owns(o)) && len(t.areas)+len(todo)-1+len(parts) <= maxBlocking:
			todo = append(todo, parts...)
		default:
			t.areas, outlines = append(t.areas, &area{root: root}), append(outlines, o)
		}
	}
	return outlines, nil
}

// divide returns the text with which all of the sorted names begin, and groups them by the
// character that follows. A name that is that very text is in no group.
func divide(names []string) (stem string, groups [][]string) {
	for stem = names[0]; !strings.HasPrefix(names[len(names)-1], stem); {
		_, n := utf8.DecodeLastRuneInString(stem)
		stem = stem[:len(stem)-n]
	}
	start := ""
	for _, name := range names {
		if name == stem {
			continue
		}
		if start == "" || !strings.HasPrefix(name, start) {
			_, n := utf8.DecodeRuneInString(name[len(stem):])
			start, groups = name[:len(stem)+n], append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], name)
	}
	return stem, groups
}

// addressable reports whether a request can name text. Consul tidies the path of
// a URL, and its replies replace the bytes of a name that are not UTF-8.
func addressable(text string) bool {
	clean := path.Clean(text)
	return (text == clean || text == clean+"/" && clean != "/") && !strings.ContainsRune(text, utf8.RuneError)
}
