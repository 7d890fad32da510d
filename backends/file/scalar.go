package file

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/confd/confd/internal/lazy"
)

// scalar is what a value reads as.
type scalar struct {
	value  string
	absent bool
	// hint ends a sentence about the key, if the value may surprise its author.
	hint string
}

const keepAsTyped = "; put it in quotes, or use -file-verbatim, to keep it as typed"

var (
	decimal = lazy.Regexp(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	curly   = lazy.Regexp(`^[“‘„].*[”’“]$`)
)

// resolve reads a scalar node as the original confd does, which is by YAML 1.1, unless it is to stay verbatim.
func (d *document) resolve(n *yaml.Node) (scalar, error) {
	if n.Style&yaml.TaggedStyle != 0 {
		return resolveTagged(n.Tag, n.Value)
	}
	if n.Style != 0 {
		return scalar{value: n.Value}, nil
	}
	tag, s := resolvePlain(n.Value)
	switch {
	case d.verbatim && tag != "!!null":
		s = scalar{value: n.Value}
	case tag == "!!int" && s.absent:
		s.hint = "is left out, since its number is too large" + keepAsTyped
	case tag == "!!bool" && s.value != n.Value:
		s.hint = "is read as a boolean, which changes its text" + keepAsTyped
	case !s.absent && s.value != n.Value:
		s.hint = "is read as a number, which changes its text" + keepAsTyped
	case curly().MatchString(n.Value):
		s.hint = `is in curly quotes, which become part of the value; use straight ones (")`
	}
	return s, nil
}

// resolvePlain returns the type and the value of text without quotes. Dates and
// numbers in base 60 stay text.
func resolvePlain(text string) (tag string, s scalar) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return "!!null", scalar{absent: true}
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return "!!bool", scalar{value: "true"}
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return "!!bool", scalar{value: "false"}
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return "!!float", scalar{value: "+Inf"}
	case "-.inf", "-.Inf", "-.INF":
		return "!!float", scalar{value: "-Inf"}
	case ".nan", ".NaN", ".NAN":
		return "!!float", scalar{value: "NaN"}
	}
	digits := text
	if strings.IndexByte("+-0123456789", text[0]) >= 0 {
		digits = strings.ReplaceAll(text, "_", "")
		if s, ok := resolveInteger(digits); ok {
			return "!!int", s
		}
	}
	if text[0] == '.' || decimal().MatchString(digits) {
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return "!!float", scalar{value: formatFloat(f)}
		}
	}
	return "!!str", scalar{value: text}
}

func resolveInteger(digits string) (scalar, bool) {
	n, err := strconv.ParseInt(digits, 0, 64)
	if bits, binary := strings.CutPrefix(digits, "0b"); err != nil && binary {
		n, err = strconv.ParseInt(bits, 2, 64) // 0b-1 is -1
	}
	if err == nil {
		return scalar{value: strconv.FormatInt(n, 10)}, true
	}
	// The original drops the integers that fit only an unsigned type.
	_, err = strconv.ParseUint(digits, 0, 64)
	return scalar{absent: true}, err == nil
}

func resolveTagged(tag, text string) (scalar, error) {
	switch tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return scalar{}, errors.New("is not base64; correct it, or remove !!binary")
		}
		return scalar{value: string(data)}, nil
	case "!!null", "!!bool", "!!int", "!!float":
		found, s := resolvePlain(text)
		if tag == "!!float" && found == "!!int" && !s.absent {
			f, _ := strconv.ParseFloat(s.value, 64)
			return scalar{value: formatFloat(f)}, nil
		}
		if found != tag {
			return scalar{}, fmt.Errorf("is not a valid %s; correct it, or remove the tag", tag)
		}
		return s, nil
	}
	return scalar{value: text}, nil
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
