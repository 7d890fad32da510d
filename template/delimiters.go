package template

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"unicode/utf16"
)

// Delimiters open and close an action. An empty one stands for {{ or }}.
type Delimiters struct{ Left, Right string }

func (d Delimiters) left() string  { return cmp.Or(d.Left, "{{") }
func (d Delimiters) right() string { return cmp.Or(d.Right, "}}") }

// spelledAction matches the actions that messages name. Those of text/template have braces whatever the delimiters.
var spelledAction = regexp.MustCompile(`\{\{(end|else|define|range|break|continue)\}\}`)

// respell writes the actions in a message as the template must.
func (d Delimiters) respell(message string) string {
	return spelledAction.ReplaceAllStringFunc(message, func(action string) string {
		return d.left() + action[2:len(action)-2] + d.right()
	})
}

// leftInUTF16 returns the bytes of the left delimiter in that encoding.
func (d Delimiters) leftInUTF16() string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(d.left())) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}
