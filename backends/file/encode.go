package file

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/confd/confd/memkv"
)

const (
	// ownName holds the value of a key that has children too.
	ownName = "."
	// maxLevels bounds the indentation. The last name holds the rest of a deeper key.
	maxLevels = 12
	// maxInlineName is within the 1,024 characters that YAML allows for a name without a "?".
	maxInlineName = 1000
)

// word is text that YAML reads as typed, unless it is a boolean or a null.
var word = regexp.MustCompile(`^[A-Za-z_/]([\w./@+=:-]*[\w/=])?$`)

// Encode returns YAML that the backend reads as exactly these keys, which must be clean and absolute.
// Head has the lines of the comment at the top, and notes a comment for some keys.
func Encode(keys memkv.Snapshot, head []string, notes map[string]string) ([]byte, error) {
	// The limits on a file count punctuation even inside quotes, of which many JSON values have too much.
	for _, escaping := range []bool{false, true} {
		e := encoder{escaping: escaping}
		for _, line := range head {
			e.out = fmt.Appendf(e.out, "# %s\n", line)
		}
		if e.document(keys, notes); len(e.out) > maxFileSize {
			break
		}
		if _, err := parse("values.yaml", e.out, false); err == nil {
			return e.out, nil
		}
	}
	return nil, errors.New("these keys exceed the limits of one values file, 64 MiB and 2.25 million values; export one folder of keys at a time")
}

type encoder struct {
	out []byte
	// escaping writes the punctuation in text as escapes.
	escaping bool
}

func (e *encoder) document(keys memkv.Snapshot, notes map[string]string) {
	type item struct {
		memkv.Pair
		names []string
	}
	items := make([]item, 0, keys.Len())
	for key, value := range keys.Prefixed("") {
		items = append(items, item{memkv.Pair{Key: key, Value: value}, strings.SplitN(key[1:], "/", maxLevels)})
	}
	if len(items) == 0 {
		e.out = append(e.out, "{}\n"...)
	}
	// In byte order, /a-b would stand between /a and /a/b.
	slices.SortFunc(items, func(a, b item) int { return slices.Compare(a.names, b.names) })
	var open []string
	for i, it := range items {
		folder, name := it.names[:len(it.names)-1], it.names[len(it.names)-1]
		if name == "" {
			name = ownName
		} else if len(it.names) < maxLevels && i+1 < len(items) && strings.HasPrefix(items[i+1].Key, it.Key+"/") {
			folder, name = it.names, ownName
		}
		level := 0
		for level < min(len(open), len(folder)) && open[level] == folder[level] {
			level++
		}
		for open = folder; level < len(folder); level++ {
			e.name(level, folder[level])
			e.out = append(e.out, '\n')
		}
		e.name(level, name)
		e.value(level, it.Value, it.Value == "" && keys.IsMarker(it.Key), notes[it.Key])
	}
}

func (e *encoder) name(level int, name string) {
	indent := strings.Repeat("  ", level)
	if name != ownName {
		name = e.scalar(name)
	}
	if len(name) > maxInlineName {
		name = "? " + name + "\n" + indent
	}
	e.out = append(e.out, indent+name+":"...)
}

func (e *encoder) value(level int, value string, marker bool, note string) {
	var text, lines string
	switch body, ended := strings.CutSuffix(value, "\n"); {
	case marker:
		text = markerTag
	case !e.escaping && strings.Contains(body, "\n") && fitsBlock(body):
		if text, lines = "|-", body; ended {
			text = "|"
		}
	default:
		text = e.scalar(value)
	}
	if note != "" {
		text += " # " + note
	}
	e.out = append(e.out, " "+text+"\n"...)
	for line := range strings.Lines(lines) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			line = strings.Repeat("  ", level+1) + line
		}
		e.out = append(e.out, line+"\n"...)
	}
}

// fitsBlock reports whether text can be written line by line, with no space that an editor would trim.
func fitsBlock(text string) bool {
	return strings.TrimSpace(text) == text && !strings.Contains(text, " \n") && printable(strings.ReplaceAll(text, "\n", ""))
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}

// scalar returns text on one line.
func (e *encoder) scalar(text string) string {
	switch {
	case text == "true", text == "false", text == "0", decimal(text), word.MatchString(text) && boolean(text) == "" && !isNullWord(text):
		return text
	case !utf8.ValidString(text):
		return "!!binary " + base64.StdEncoding.EncodeToString([]byte(text))
	case e.escaping:
		return punctuation.Replace(strconv.Quote(text))
	case strings.ContainsAny(text, `"\`) && printable(text):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text) // each of Go's escapes means the same in YAML
}

var punctuation = strings.NewReplacer(",", `\x2c`, ":", `\x3a`, "{", `\x7b`, "[", `\x5b`, "#", `\x23`, "&", `\x26`, "- ", `\x2d `, "?", `\x3f`)
