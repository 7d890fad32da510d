package template

import (
	"fmt"
	"slices"
	"strings"
	text "text/template"

	"github.com/confd/confd/memkv"
)

func (t *Template) secretFuncs() text.FuncMap {
	return text.FuncMap{"cget": t.cget, "cgets": t.cgets, "cgetv": t.cgetv, "cgetvs": t.cgetvs}
}

func (t *Template) cget(key string) (memkv.Pair, error) {
	p, err := t.get(key)
	if err == nil {
		err = t.decrypt(&p)
	}
	return p, err
}

func (t *Template) cgetv(key string) (string, error) {
	p, err := t.cget(key)
	return p.Value, err
}

func (t *Template) cgets(pattern string) (pairs, error) {
	found, err := t.glob("cgets", pattern)
	if err != nil {
		return nil, err
	}
	return found, t.decryptAll(found)
}

// cgetvs keeps the order of getvs: that of the values as stored.
func (t *Template) cgetvs(pattern string) ([]string, error) {
	found, err := t.glob("cgetvs", pattern)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b memkv.Pair) int { return strings.Compare(a.Value, b.Value) })
	err = t.decryptAll(found)
	return found.values(), err
}

func (t *Template) decryptAll(list pairs) error {
	for i := range list {
		if err := t.decrypt(&list[i]); err != nil {
			return err
		}
	}
	return nil
}

// decrypt replaces p's value with its plain text.
func (t *Template) decrypt(p *memkv.Pair) error {
	plain, f := t.opts.Keyring.decrypt(p.Value, t.maxBytes)
	if f != nil {
		return fault{fmt.Sprintf("the value of %q %s", p.Key, f.cause), f.fix}
	}
	t.take(float64(len(plain)))
	p.Value = plain
	t.run.give(*p, true)
	return nil
}
