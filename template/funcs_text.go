package template

import (
	"path"
	"strings"
	text "text/template"
)

func (t *Template) textFuncs() text.FuncMap {
	return text.FuncMap{
		"base":       path.Base,
		"dir":        path.Dir,
		"split":      split,
		"join":       t.join,
		"contains":   strings.Contains,
		"replace":    t.replace,
		"trimSuffix": strings.TrimSuffix,
		"toUpper":    strings.ToUpper,
		"toLower":    strings.ToLower,
		"shellQuote": t.shellQuote,
	}
}

func split(s, separator string) ([]string, error) {
	if len(s) >= maxItems && strings.Count(s, separator) >= maxItems {
		return nil, tooManyItems
	}
	return strings.Split(s, separator), nil
}

func (t *Template) join(list []string, separator string) (string, error) {
	size := float64(len(list)-1) * float64(len(separator))
	for _, s := range list {
		size += float64(len(s))
	}
	if err := t.fits(size); err != nil {
		return "", err
	}
	return strings.Join(list, separator), nil
}

func (t *Template) replace(s, old, with string, n int) (string, error) {
	if err := t.fits(replacedSize(s, old, with, n)); err != nil {
		return "", err
	}
	return strings.Replace(s, old, with, n), nil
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
		return "", fault{"the text holds a NUL byte, which no shell word can", "pass it through base64Encode"}
	}
	quoted, err := t.replace(s, "'", `'\''`, -1)
	return "'" + quoted + "'", err
}
