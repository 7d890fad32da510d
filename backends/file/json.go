package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// readJSON reads valid JSON as the YAML that it stands for. The YAML parser
// itself refuses some of it, such as "\/", surrogate pairs and long names.
func (d *document) readJSON(text []byte) error {
	r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.decoder.UseNumber()
	root, err := r.node()
	if err != nil {
		return d.explainJSON(text)
	}
	return d.readRoot(root)
}

type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int // at offset
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		n.Tag = "!!null"
	case string:
		n.Value, n.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.decoder.Token()
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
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
