package template

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonDecoder reads tokens, which keep a number's text, in half the time that encoding/json takes.
type jsonDecoder struct {
	tokens jsontext.Decoder
	in     bytes.Buffer
	number func(json.Number) any
	t      *Template
}

var jsonDecoders = sync.Pool{New: func() any { return new(jsonDecoder) }}

// decodeJSON gives the types of encoding/json, but for numbers. Number picks those, or nil if one is out of range.
func (t *Template) decodeJSON(s string, number func(json.Number) any) (any, error) {
	d := jsonDecoders.Get().(*jsonDecoder)
	defer jsonDecoders.Put(d)
	t.take(float64(printCopies * len(s)))
	d.t, d.number = t, number
	d.in.Reset()
	d.in.WriteString(s)
	d.tokens.Reset(&d.in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := d.value()
	if f, ok := errors.AsType[fault](err); ok {
		return nil, f
	}
	at := len(s)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at = min(at, int(syntax.ByteOffset)+1)
	} else if err == nil {
		rest := strings.TrimLeft(s[d.tokens.InputOffset():], " \t\r\n")
		if rest == "" {
			return value, nil
		}
		at -= len(rest) - 1
	}
	return nil, fault{fmt.Sprintf("the text is not valid JSON at byte %d", at), "correct the value"}
}

func (d *jsonDecoder) value() (any, error) {
	d.t.take(entrySize)
	token, err := d.tokens.ReadToken()
	switch token.Kind() {
	case '{':
		return d.object()
	case '[':
		return d.list()
	case '"':
		return token.String(), nil
	case 't', 'f':
		return token.Bool(), nil
	case '0':
		if n := d.number(json.Number(token.String())); n != nil {
			return n, nil
		}
		return nil, fault{"the JSON holds a number that is out of range", "put it in quotes"}
	}
	return nil, err
}

func (d *jsonDecoder) object() (any, error) {
	object := map[string]any{}
	for {
		token, err := d.tokens.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		if object[name], err = d.value(); err != nil {
			return nil, err
		}
	}
}

func (d *jsonDecoder) list() (any, error) {
	list := []any{}
	for d.tokens.PeekKind() != ']' {
		item, err := d.value()
		if err != nil {
			return nil, err
		}
		if len(list) == cap(list) {
			d.t.takeList(float64(len(list)), 20)
		}
		list = append(list, item)
	}
	_, err := d.tokens.ReadToken()
	return list, err
}
