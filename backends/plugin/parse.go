package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/confd/confd/internal/textfile"
	"github.com/confd/confd/memkv"
)

// No error here quotes the output, not even a key: garbage may have a secret anywhere.

func blank(text []byte) bool { return len(bytes.Trim(text, " \t\r\n\ufeff")) == 0 }

func parseState(out []byte) ([]memkv.Pair, error) {
	var pairs []memkv.Pair
	entries := map[string]int{}
	err := eachEntry(out, func(key string, value any) error {
		n := len(pairs) + 1
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("printed a value that is not a string, in entry %d", n)
		}
		if key == "" {
			return fmt.Errorf("printed an empty key, in entry %d", n)
		}
		if !strings.HasPrefix(key, "/") {
			key = "/" + key
		}
		if first, again := entries[key]; again {
			return fmt.Errorf("printed the same key twice, in entries %d and %d", first, n)
		}
		entries[key] = n
		pairs = append(pairs, memkv.Pair{Key: key, Value: text})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pairs, nil
}

func parseDescription(out []byte) (Description, error) {
	fields := map[string]any{"watch": false}
	if err := eachEntry(out, func(key string, value any) error { fields[key] = value; return nil }); err != nil {
		return Description{}, err
	}
	text, ok := fields["description"].(string)
	if !ok {
		return Description{}, errors.New(`printed no "description" that is a string`)
	}
	watch, ok := fields["watch"].(bool)
	if !ok {
		return Description{}, errors.New(`printed a "watch" that is neither true nor false`)
	}
	return Description{Text: printable(text), Watch: watch}, nil
}

// eachEntry visits the entries of out, which must be one JSON object and no more.
func eachEntry(out []byte, visit func(key string, value any) error) error {
	text, err := textfile.Decode(out)
	if err != nil || !utf8.Valid(text) {
		return errors.New("printed text that is not UTF-8")
	}
	if blank(text) {
		return errors.New("printed nothing, but a JSON object was expected")
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if first, _ := dec.Token(); first != json.Delim('{') {
		return errors.New("printed something other than a JSON object")
	}
	for dec.More() {
		token, err := dec.Token()
		var value any
		if err == nil {
			err = dec.Decode(&value)
		}
		key, ok := token.(string)
		if err != nil || !ok {
			return malformed(dec, err)
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	if _, err := dec.Token(); err != nil {
		return malformed(dec, err)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("printed more text after its JSON object")
	}
	return nil
}

func malformed(dec *json.Decoder, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("printed a JSON object that is cut short")
	}
	return fmt.Errorf("printed malformed JSON, after byte %d (look for an extra comma, curly quotes or no-break spaces)", dec.InputOffset())
}
