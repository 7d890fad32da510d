package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// readJSON reads valid JSON token by token, in far less memory than the YAML parser would take.
func (d *document) readJSON(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch start := len(text) - len(bytes.TrimLeft(text, " \t\r\n")); text[start] {
	case '{':
	case 'n':
		d.blank = true
		return nil
	case '[':
		return d.errorf(lineAt(text, start), topIsList)
	default:
		return d.errorf(lineAt(text, start), topIsText)
	}
	r := jsonReader{document: d, decoder: decoder, text: text, line: 1}
	d.entries = make([]entry, 0, min(1+bytes.Count(text, []byte(",")), maxValues-d.values))
	err := r.value("/")
	d.entries = slices.DeleteFunc(d.entries, func(e entry) bool { return e.key == "" })
	return err
}

type jsonReader struct {
	*document
	decoder *jsontext.Decoder
	text    []byte
	offset  int64
	line    int // at offset
}

func (r *jsonReader) token() (jsontext.Token, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return token, r.explainJSON(r.text)
	}
	end := r.decoder.InputOffset()
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:end], []byte("\n")), end
	return token, nil
}

// value adds an entry for each scalar in the next value, which is that of key.
func (r *jsonReader) value(key string) error {
	token, err := r.token()
	if err != nil {
		return err
	}
	if err := r.spend(key); err != nil {
		return r.errorf(r.line, "%w", err)
	}
	switch token.Kind() {
	case 'n':
	case '{':
		return r.object(key)
	case '[':
		for i := 0; r.decoder.PeekKind() != ']'; i++ {
			if err := r.value(path.Join(key, strconv.Itoa(i))); err != nil {
				return err
			}
		}
		_, err = r.token()
	default:
		r.entries = append(r.entries, entry{key: key, value: token.String()})
	}
	return err
}

func (r *jsonReader) object(key string) error {
	spans := map[string][2]int32{} // each name's entries
	for {
		token, err := r.token()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name, start := token.String(), len(r.entries)
		r.checkName(name, r.line)
		clear(r.entries[spans[name][0]:spans[name][1]]) // a name given twice takes its last value whole
		if err := r.value(path.Join(key, name)); err != nil {
			return err
		}
		spans[name] = [2]int32{int32(start), int32(len(r.entries))}
	}
}

// explainJSON says where text stops being JSON. The library's message would quote it.
func (d *document) explainJSON(text []byte) error {
	text = bytes.TrimRight(text, " \t\r\n")
	at := len(text)
	var failure *json.SyntaxError
	if errors.As(json.Unmarshal(text, new(json.RawMessage)), &failure) {
		at = max(int(failure.Offset)-1, 0)
	}
	advice := "this is not valid JSON; check the commas, brackets and backslashes, and put names and text in straight double quotes"
	switch rest := text[at:]; {
	case bytes.HasPrefix(rest, []byte("//")), bytes.HasPrefix(rest, []byte("/*")), bytes.HasPrefix(rest, []byte("#")):
		advice = "JSON has no comments; remove this one"
	case bytes.HasPrefix(rest, []byte("\u00a0")):
		advice = "the line holds a no-break space; retype it with plain spaces"
	case errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF):
		advice = "the JSON ends too early; close every quote and bracket"
	}
	return d.errorf(lineAt(text, at), "%s", advice)
}
