package spec

import (
	"regexp"
	"strings"

	"github.com/confd/confd/internal/tomlfile"
)

var (
	tieLine     = regexp.MustCompile(`(?im)^[ \t]*(dest|reload[-_]cmd|reload[-_]group|reload[-_]signal|pid[-_]file|verify[-_]cmd|health[-_]cmd)[ \t]*=.*`)
	guardLine   = regexp.MustCompile(`(?im)^[ \t]*(verify|health)[-_]cmd\b`)
	rolloutLine = regexp.MustCompile(`(?im)^[ \t]*(\[[^]\n]*)?rol+[-_]?out`)
	// bundleValue runs up to the next key, since a list may span lines.
	bundleValue = regexp.MustCompile(`(?im)^[ \t]*bundle\b(.*(?:\n[^=\n]*$)*)`)
	nameLike    = regexp.MustCompile(`[^\s"'“”‘’\[\],=]+`)
)

// salvage finds what ties a broken resource to others. They must not go on as if it
// did not exist: a bundle would apply in part, or a group go unverified.
func (s *Resource) salvage() {
	for _, at := range tieLine.FindAllStringIndex(s.text, -1) {
		before := strings.Repeat("\n", strings.Count(s.text[:at[0]], "\n"))
		table, err := tomlfile.Parse(s.File, []byte(before+s.text[at[0]:at[1]]+"\n"))
		if err != nil {
			continue
		}
		for _, e := range table.Entries() {
			if _, read := s.entries[e.Name()]; !read && templateKeys[e.Name()].decode(s, e) == nil {
				s.note(e)
			}
		}
	}
	for _, match := range guardLine.FindAllStringSubmatch(s.text, -1) {
		if key := strings.ToLower(match[1]) + "_cmd"; s.Shared[key] == nil {
			s.LostGuards = append(s.LostGuards, key)
		}
	}
	if s.Shared["rollout"] == nil && rolloutLine.MatchString(s.text) {
		s.LostGuards = append(s.LostGuards, "rollout")
	}
	if value := bundleValue.FindStringSubmatch(s.text); value != nil {
		s.BundleWords = nameLike.FindAllString(value[1], -1)
	}
}
