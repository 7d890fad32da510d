package template

import (
	"path"
	"strings"
	text "text/template"
)

func (t *Template) textFuncs() text.FuncMap {
	return text.FuncMap{
		"base":       path.Base,
		"dir":        t.converting(path.Dir),
		"split":      t.split,
		"join":       t.join,
		"contains":   strings.Contains,
		"replace":    t.replace,
		"trimSuffix": strings.TrimSuffix,
		"toUpper":    t.converting(strings.ToUpper),
		"toLower":    t.converting(strings.ToLower),
		"shellQuote": t.shellQuote,
	}
}

// converting holds to the limits a function whose result is about as long as its argument.
func (t *Template) converting(convert func(string) string) func(string) string {
	return func(s string) string {
		t.take(float64(len(s)))
		return t.bounded(convert(s))
	}
}

func (t *Template) split(s, separator string) []string {
	t.takeList(float64(strings.Count(s, separator)+1), 16)
	return strings.Split(s, separator)
}

func (t *Template) join(list []string, separator string) string {
	size := float64(len(list)-1) * float64(len(separator))
	for _, s := range list {
		size += float64(len(s))
	}
	t.takeText(size)
	return strings.Join(list, separator)
}

func (t *Template) replace(s, old, with string, n int) string {
	t.takeText(replacedSize(s, old, with, n))
	return strings.Replace(s, old, with, n)
}

func replacedSize(s, old, with string, n int) float64 {
	count := strings.Count(s, old)
	if n >= 0 {
		count = min(count, n)
	}
	return float64(len(s)) + float64(count)*float64(len(with)-len(old))
}

// shellQuote quotes even a plain word, which could otherwise be a keyword or an assignment.
func (t *Template) shellQuote(s string) (string, error) {
	if strings.Contains(s, "\x00") {
		return "", fault{"the text holds a NUL byte, which a shell argument cannot contain", "pass it through base64Encode"}
	}
	return "'" + t.replace(s, "'", `'\''`, -1) + "'", nil
}
