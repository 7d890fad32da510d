package template

import (
	"path"
	"slices"
	"strings"
)

// mask hides what may be a value in a key that the template built. A part between slashes is
// safe if a string in the template or an existing key has the same part. All from the first
// unsafe part to the last becomes one mask, so that the shape of a value stays hidden too.
func (t *Template) mask(key string) string {
	parts := strings.Split(key, "/")
	unsafe := map[string]bool{}
	for _, part := range parts {
		unsafe[part] = true
	}
	allow := func(known string) {
		for part := range strings.SplitSeq(known, "/") {
			delete(unsafe, part)
		}
	}
	allow("")
	for literal := range t.literals() {
		allow(literal)
	}
	for dir := key; strings.HasPrefix(dir, "/") && dir != "/"; dir = path.Dir(dir) {
		if hasPrefix(t.run.Keys, dir+"/") { // mostly spares the scan below
			allow(dir)
			break
		}
	}
	for name := range t.run.Keys.Prefixed("") {
		if len(unsafe) == 0 {
			break
		}
		allow(name)
	}
	first := slices.IndexFunc(parts, func(part string) bool { return unsafe[part] })
	if first < 0 {
		return key
	}
	end := len(parts)
	for !unsafe[parts[end-1]] {
		end--
	}
	return strings.Join(slices.Replace(parts, first, end, masked), "/")
}
