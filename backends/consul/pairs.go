package consul

import (
	"encoding/base64"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// decodePairs passes on each pair of a listing as it arrives. The bytes are valid only during the
// call. The client library would hold the whole reply and take five times as long, and a watch gets
// the whole listing at each change.
func decodePairs(body io.Reader, pair func(key, value []byte)) error {
	d := jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := expect(d, '[')
	var key, encoded, value []byte
	for err == nil && d.PeekKind() != ']' {
		key, encoded, err = decodePair(d, key[:0], encoded[:0])
		if err == nil {
			if value, err = base64.StdEncoding.AppendDecode(value[:0], encoded); err != nil {
				return errNotConsul
			}
			pair(key, value)
		}
	}
	if err == nil {
		err = expect(d, ']')
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(syntax, io.ErrUnexpectedEOF) {
		return errNotConsul
	}
	return err
}

func decodePair(d *jsontext.Decoder, key, value []byte) (_, _ []byte, err error) {
	for err = expect(d, '{'); err == nil && d.PeekKind() != '}'; {
		var name, member jsontext.Value
		if name, err = d.ReadValue(); err != nil {
			break
		}
		isKey, isValue := string(name) == `"Key"`, string(name) == `"Value"`
		switch member, err = d.ReadValue(); {
		case err != nil || member.Kind() == 'n':
		case isKey:
			key, err = jsontext.AppendUnquote(key, member)
		case isValue:
			value, err = jsontext.AppendUnquote(value, member)
		}
	}
	if err == nil {
		err = expect(d, '}')
	}
	if err == nil && len(key) == 0 {
		err = errNotConsul
	}
	return key, value, err
}

func expect(d *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		return errNotConsul
	}
	return err
}
