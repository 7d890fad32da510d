// Package display words what the commands status, history, pause, resume, rollback and rollout print.
package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/confd/confd/internal/escape"
)

// JSON writes v for a script. Since it may reach a terminal too, what is not printable is escaped.
func JSON(w io.Writer, v any) error {
	var text, out strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// List keeps a list from being null in JSON.
func List[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// CommandLine returns a call of confd that can be pasted into a shell.
func CommandLine(words ...string) string {
	line, plain := "confd", regexp.MustCompile(`^[\w./:=@+,-]+$`)
	for _, word := range words {
		if !plain.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + Printable(word)
	}
	return line
}

// clock gives the zone too, since the reader may be in another.
func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func since(t, now time.Time, suffix string) string {
	if t.IsZero() {
		return ""
	}
	return span(now.Sub(t)) + suffix
}

func span(d time.Duration) string {
	if days := d / (24 * time.Hour); days >= 2 {
		return fmt.Sprintf("%dd", int(days))
	}
	return max(0, d).Truncate(time.Second).String()
}

// firstFew joins at most that many of the items.
func firstFew(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// aligned returns the rows as columns, or nothing if there is only the heading.
func aligned(rows [][]string) string {
	if len(rows) == 1 {
		return ""
	}
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(Printable(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes every write
	return out.String() + "\n"
}

// fault indents the further lines of a message, so that none passes for another entry.
func fault(subject, message string) string {
	if message == "" {
		return ""
	}
	lines := strings.Split(strings.TrimRight(message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return Printable(subject) + ": " + strings.Join(lines, "\n    ") + "\n"
}

// Printable spells out whatever could break a line or a column, or steer a terminal.
func Printable(text string) string {
	return escape.Text(text, func(r rune) bool { return !strconv.IsGraphic(r) })
}
