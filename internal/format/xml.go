package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
)

var (
	// xml11 is a version that the parser refuses, though it reads the syntax.
	xml11       = regexp.MustCompile(`^(<\?xml\s+version\s*=\s*["']1\.)1`)
	entity      = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)`)
	externalDTD = regexp.MustCompile(`^DOCTYPE\s+\S+\s+(SYSTEM|PUBLIC)`)
)

// xmlChecker adds the rules of a document to a parser that knows only tokens.
type xmlChecker struct {
	*xml.Decoder
	text         []byte
	depth, roots int
}

func checkXML(text []byte) error {
	text = xml11.ReplaceAll(text, []byte("${1}0"))
	c := &xmlChecker{Decoder: xml.NewDecoder(bytes.NewReader(text)), text: text}
	c.CharsetReader, c.Entity = c.recode, map[string]string{}
	for {
		start := int(c.InputOffset())
		token, err := c.Token()
		switch {
		case errors.Is(err, io.EOF) && c.roots == 0:
			return faultAt(c.text, 0, "there is no root element")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return faultAt(c.text, int(c.InputOffset())-1, xmlCause(err))
		}
		if cause := c.judge(token, start); cause != "" {
			rest := bytes.TrimLeft(c.text[start:], " \t\r\n")
			return faultAt(c.text, len(c.text)-len(rest), cause)
		}
	}
}

// judge returns what is wrong with the token at start, or "".
func (c *xmlChecker) judge(token xml.Token, start int) string {
	switch token := token.(type) {
	case xml.StartElement:
		if c.depth++; c.depth == 1 {
			c.roots++
		}
		if c.roots > 1 {
			return "a second root element starts"
		}
		seen := map[xml.Name]bool{}
		for _, a := range token.Attr {
			if seen[a.Name] {
				return "the element has an attribute twice"
			}
			seen[a.Name] = true
		}
	case xml.EndElement:
		c.depth--
	case xml.CharData:
		if c.depth == 0 && len(bytes.Trim(c.text[start:c.InputOffset()], " \t\r\n")) > 0 {
			return "there is text outside the root element"
		}
	case xml.ProcInst:
		if start > 0 && strings.EqualFold(token.Target, "xml") {
			return "the XML declaration is not at the very start"
		}
	case xml.Directive:
		if c.roots > 0 || !bytes.HasPrefix(token, []byte("DOCTYPE")) {
			return "a <! declaration is out of place"
		}
		c.declare(token)
	}
	return ""
}

// declare allows the entities of a DOCTYPE. An external DTD is not fetched; HTML's entities stand for its own.
func (c *xmlChecker) declare(doctype []byte) {
	if externalDTD.Match(doctype) {
		maps.Copy(c.Entity, xml.HTMLEntity)
	}
	for _, m := range entity.FindAllSubmatch(doctype, -1) {
		c.Entity[string(m[1])] = ""
	}
}

// recode turns the rest of the text into UTF-8, and keeps c.text in step with the parser's offsets.
func (c *xmlChecker) recode(name string, rest io.Reader) (io.Reader, error) {
	if name = strings.ToUpper(name); strings.HasPrefix(name, "UTF-16") || name == "UTF8" {
		return rest, nil // Check has followed the byte-order mark
	}
	encoding, err := ianaindex.IANA.Encoding(name)
	if err != nil || encoding == nil {
		return nil, errors.ErrUnsupported
	}
	tail, err := io.ReadAll(encoding.NewDecoder().Reader(rest))
	c.text = slices.Concat(c.text[:c.InputOffset()], tail)
	return bytes.NewReader(tail), err
}

func xmlCause(err error) string {
	message := err.Error()
	if failure, ok := errors.AsType[*xml.SyntaxError](err); ok {
		message = failure.Msg
	}
	return causes{
		{`^xml: opening charset`, "the declared encoding is unknown"},
		{`^xml: unsupported version`, "the declared version is unknown"},
		{`^unexpected EOF`, "the text ends before an element, quote or comment is closed"},
		{`^element <|^unexpected end element`, "an end tag does not match the open element"},
		{`^invalid character entity`, "an & does not start a known entity; write it as &amp;"},
		{`^unescaped <|^expected element name`, "a < does not start a tag; write it as &lt;"},
		{`^invalid UTF-8`, notUTF8 + ", and declares no other encoding"},
		{`^illegal character`, "the text up to here holds a control character"},
		{`attribute`, `an attribute is not of the form name="value"`},
		{`^invalid XML name`, "a name is malformed"},
		{`in comments`, "a comment holds two hyphens in a row"},
	}.of(message)
}
