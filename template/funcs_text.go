package template

import (
	"fmt"
	"path"
	"strings"
	text "text/template"
)

func (t *Template) textFuncs() text.FuncMap {
	return text.FuncMap{
		"base":       path.Base,
		"dir":        path.Dir,
		"split":      strings.Split,
		"join":       t.join,
		"contains":   strings.Contains,
		"replace":    t.replace,
		"trimSuffix": strings.TrimSuffix,
		"toUpper":    strings.ToUpper,
		"toLower":    strings.ToLower,
		// text/template's own three, with the size limit.
		"print":   func(a ...any) (string, error) { return t.bounded(fmt.Sprint(a...)) },
		"println": func(a ...any) (string, error) { return t.bounded(fmt.Sprintln(a...)) },
		"printf":  func(format string, a ...any) (string, error) { return t.bounded(fmt.Sprintf(format, a...)) },
	}
}

func (t *Template) join(list []string, separator string) (string, error) {
	if int64(len(list)-1)*int64(len(separator)) > int64(t.maxBytes) {
		return "", t.tooLarge("the result")
	}
	return t.bounded(strings.Join(list, separator))
}

func (t *Template) replace(s, old, with string, n int) (string, error) {
	count := strings.Count(s, old)
	if n >= 0 {
		count = min(count, n)
	}
	if int64(len(s))+int64(count)*int64(len(with)-len(old)) > int64(t.maxBytes) {
		return "", t.tooLarge("the result")
	}
	return strings.Replace(s, old, with, n), nil
}
