package memkv

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestGlob(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, d dice) {
		s, m := d.store(1+d.IntN(600), d.key)
		for range 100 {
			pattern := d.path(4, "*", "*", "*", "a", "b", "a*", "*b", "?", "a?", "**", "[ab]", "a[^x]b", `\*`, "", "[", "é")
			pattern = pattern[d.IntN(10)/9:] // sometimes relative
			_, malformed := path.Match(pattern, "")
			want := m.scan(func(key string) bool { ok, _ := path.Match(pattern, key); return ok })
			if got, err := s.Glob(pattern); !slices.Equal(got, want) || (err == nil) != (malformed == nil) {
				t.Errorf("%q: got %q, %v, want %q, %v", pattern, got, err, want, malformed)
			}
		}
	})
}

func (m model) list(dir string) (all, dirs []string) {
	inside := strings.TrimSuffix(dir, "/") + "/"
	for key := range m {
		rest, ok := strings.CutPrefix(key, inside)
		name, _, isDir := strings.Cut(rest, "/")
		if key == dir {
			all = append(all, path.Base(key))
		} else if ok && (dir != "/" || !isDir) {
			all = append(all, name)
		}
		if ok && isDir {
			dirs = append(dirs, name)
		}
	}
	slices.Sort(all)
	slices.Sort(dirs)
	return slices.Compact(all), slices.Compact(dirs)
}

func TestList(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, d dice) {
		s, m := d.store(d.IntN(600), d.key)
		for range 100 {
			dir := d.pick(d.key(), path.Dir(d.key()))
			if dir != "/" {
				dir += d.pick("", "/")
			}
			all, dirs := m.list(dir)
			if got := s.List(dir); !slices.Equal(got, all) {
				t.Errorf("List(%q) = %q, want %q", dir, got, all)
			}
			if got := s.ListDirs(dir); !slices.Equal(got, dirs) {
				t.Errorf("ListDirs(%q) = %q, want %q", dir, got, dirs)
			}
		}
	})
}

// The results are those that the original confd gave, but for ListDirs("/").
func TestOddArguments(t *testing.T) {
	s := New([]Pair{{"/", "r"}, {"/svc", "s"}, {"/svc/.old/a", "o"}, {"/svc/name", "n"}, {"/svc/web/a", "1"}, {"/top", "t"}})
	for arg, want := range map[string]string{
		"/":           `["/" "svc" "top"] ["svc"] [{/ r}]`,
		"//":          `["" "svc" "top"] [] []`,
		"/svc/..":     `["" "svc" "top"] [] []`,
		"":            `[] [] []`,
		".":           `[] [] []`,
		"svc":         `[] [] []`,
		"/svc":        `[".old" "name" "svc" "web"] [".old" "web"] [{/svc s}]`,
		"/svc/":       `[".old" "name" "web"] [".old" "web"] []`,
		"/svc//":      `["svc"] [] []`,
		"//svc":       `["svc"] [] []`,
		"/svc/.":      `["old" "svc"] [".old"] []`,
		"/svc/./web":  `["svc"] [] []`,
		"/svc/web/..": `["svc"] [] []`,
		"/svc/name/":  `[] [] []`,
		"//top":       `[] [] []`,
		"/*":          `[] [] [{/ r} {/svc s} {/top t}]`,
	} {
		found, err := s.Glob(arg)
		if got := fmt.Sprintf("%q %q %v", s.List(arg), s.ListDirs(arg), found); got != want || err != nil {
			t.Errorf("%q: got %s, %v, want %s", arg, got, err, want)
		}
	}
	if found, err := (Snapshot{}).Glob("/["); len(found) > 0 || err != nil {
		t.Errorf("a malformed pattern and no keys: got %v, %v", found, err)
	}
}
