package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/confd/confd/backends"
)

// keys lists what a template would see if its resource had the arguments as its keys.
func (a *app) keys() (int, error) {
	a.quiet()
	under := slices.Clone(a.Args)
	if len(under) == 0 {
		under = []string{"/"}
	}
	for i := range under {
		under[i] = path.Join("/", under[i])
	}
	if a.Export {
		return 0, a.export(under)
	}
	reading, err := a.readKeys(context.Background(), under)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(os.Stdout)
	if a.JSON {
		err = printKeysJSON(out, reading, a.Values)
	} else {
		printKeys(out, reading, a.Values, len(a.Sources) > 1)
	}
	if err != nil {
		return 0, err
	}
	return 0, out.Flush()
}

func (a *app) readKeys(ctx context.Context, under []string) (backends.Reading, error) {
	sources, err := a.sources(a.Settings)
	if err != nil {
		return backends.Reading{}, err
	}
	feed := backends.NewFeed(nil, a.log)
	defer feed.Close()
	readings, _ := feed.Read(ctx, []backends.Scope{{Prefix: a.Prefix, Keys: under, Sources: sources}})
	return readings[0], readings[0].Err
}

// origins returns the sources that have key: first the one that wins, then those that it hides.
func origins(r backends.Reading, key string) (names []string) {
	for _, l := range slices.Backward(r.Layers) {
		if _, ok := l.Keys.Get(key); ok {
			names = append(names, l.Source.Name)
		}
	}
	return names
}

func printKeys(w io.Writer, r backends.Reading, values, layered bool) {
	for key, value := range r.Keys.Prefixed("") {
		columns := []string{oneColumn(key)}
		if layered {
			names := origins(r, key)
			if len(names) > 1 {
				names[0] += " (hides " + strings.Join(names[1:], ", ") + ")"
			}
			columns = append(columns, oneColumn(names[0]))
		}
		if values {
			columns = append(columns, oneColumn(value))
		}
		fmt.Fprintln(w, strings.Join(columns, "\t"))
	}
}

// oneColumn quotes text that would forge a line or a column, or that would not show as it is.
func oneColumn(text string) string {
	odd := strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError })
	if odd || strings.HasPrefix(text, `"`) || strings.TrimSpace(text) != text {
		return strconv.Quote(text)
	}
	return text
}

func printKeysJSON(w io.Writer, r backends.Reading, values bool) error {
	type item struct {
		Key    string   `json:"key"`
		Value  *string  `json:"value,omitempty"`
		Source string   `json:"source"`
		Hides  []string `json:"hides,omitempty"`
	}
	items := make([]item, 0, r.Keys.Len())
	for key, value := range r.Keys.Prefixed("") {
		names := origins(r, key)
		next := item{Key: key, Source: names[0], Hides: names[1:]}
		if values {
			next.Value = &value
		}
		items = append(items, next)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(items)
}
