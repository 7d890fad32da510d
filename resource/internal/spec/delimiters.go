package spec

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/confd/confd/internal/tomlfile"
	"github.com/confd/confd/template"
)

func readDelimiter(e tomlfile.Entry) (string, error) {
	text, err := e.String()
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", e.Errorf(`%s is empty; give it a text such as "[[" or "]]", or remove both delimiters to use {{ and }}`, e.Name())
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "", e.Errorf("%s holds a space, which the template would have to repeat exactly; remove it", e.Name())
	}
	return text, nil
}

// checkDelimiters refuses half of a pair, and their use where they do not apply.
func (s *Resource) checkDelimiters() error {
	left, right := s.Sets("left_delimiter"), s.Sets("right_delimiter")
	switch {
	case left && !right:
		return s.entries["left_delimiter"].Errorf(`left_delimiter needs right_delimiter; add it, as in right_delimiter = "]]"`)
	case right && !left:
		return s.entries["right_delimiter"].Errorf(`right_delimiter needs left_delimiter; add it, as in left_delimiter = "[["`)
	case !left || s.lacksDelimiter() || s.delimiters == template.Delimiters{Left: "{{", Right: "}}"}:
		return nil
	}
	field := regexp.MustCompile(regexp.QuoteMeta(s.delimiters.Left) + `\s*(\.(?:src|dest|Name|Key))\s*` + regexp.QuoteMeta(s.delimiters.Right))
	for _, use := range [][2]string{{"dest", s.Dest}, {"check_cmd", s.CheckCmd}, {"reload_cmd", ReloadOf(s.Shared).Cmd}} {
		if found := field.FindStringSubmatch(use[1]); found != nil && !strings.Contains(use[1], "{{") {
			return s.entries[use[0]].Errorf("the delimiters apply only to the template and its partials; write {{%s}} in %s", found[1], use[0])
		}
	}
	return nil
}

// lacksDelimiter reports whether s is meant to have its own delimiters, and has no usable pair.
func (s *Resource) lacksDelimiter() bool {
	return (s.Sets("left_delimiter") || s.Sets("right_delimiter")) && (s.delimiters.Left == "" || s.delimiters.Right == "")
}

// TemplateOptions returns opts with what s sets for its template.
func (s *Resource) TemplateOptions(opts template.Options) template.Options {
	opts.Delimiters = s.delimiters
	return opts
}
