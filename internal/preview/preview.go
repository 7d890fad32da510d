// Package preview prints what applying a resource would do, or what a change has done, as a patch with comments.
package preview

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/confd/confd/resource"
)

// Colour reports whether f is a terminal on which colour is welcome.
func Colour(f *os.File) bool {
	return isatty.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb" && os.Getenv("NO_COLOR") == ""
}

// Print writes a unified diff for each file. All else is in lines that start with "#", which
// patch skips. With colour, the control characters of the content are made visible too.
func Print(w io.Writer, b resource.Preview, colour bool) error {
	p := &printer{colour: colour}
	for _, f := range b.Files {
		p.file(f)
	}
	if len(b.Files) > 0 && !slices.ContainsFunc(b.Files, func(f resource.PreviewFile) bool { return f.Result.Err == nil && f.Blocked == nil }) {
		b.Commands = nil
	}
	for _, c := range b.Commands {
		verb := "run"
		if c.Key == "reload_signal" {
			verb = "send"
		}
		p.note("would %s %s: %s", verb, c.Key, c.Line)
	}
	_, err := p.out.WriteTo(w)
	return err
}

// NotVerified is the warning that -check has left out a verify_cmd, so that its silence is not taken for a pass.
func NotVerified(line string) string {
	return fmt.Sprintf("-check does not run verify_cmd `%s`, which needs the installed files; only check_cmd and output_format are checked", line)
}

// The parameters of the terminal's "select graphic rendition".
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

type printer struct {
	out    bytes.Buffer
	colour bool
	// terminal has control characters made visible even without colour.
	terminal bool
}

func (p *printer) file(f resource.PreviewFile) {
	name := quote(f.Dest)
	from, to := name, name
	switch {
	case f.Created:
		from, f.Old = "/dev/null", nil
		p.note("%s: new file, mode %s, owner %s", name, mode(f.NewAttrs), owner(f.NewAttrs))
	case f.Removed:
		to, f.New = "/dev/null", nil
		p.note("%s: removed", name)
	default:
		if old, next := mode(f.OldAttrs), mode(f.NewAttrs); old != next {
			p.note("%s: mode %s -> %s", name, old, next)
		}
		if f.OldAttrs.UID != f.NewAttrs.UID || f.OldAttrs.GID != f.NewAttrs.GID {
			p.note("%s: owner %s -> %s", name, owner(f.OldAttrs), owner(f.NewAttrs))
		}
	}
	p.content(name, from, to, f.Old, f.New)
	switch {
	case f.Result.Err != nil:
		p.note("%s would stay as it is: %s", name, strings.Join(append([]string{f.Result.Err.Error()}, f.Result.Output...), "\n"))
	case f.Blocked != nil:
		p.note("%s would stay as it is: %v", name, f.Blocked)
	case f.Result.Ran:
		p.note("check_cmd passes: %s", f.Check)
	case f.Check != "":
		p.note("would run check_cmd: %s", f.Check)
	}
}

func (p *printer) content(name, from, to string, old, next []byte) {
	switch {
	case bytes.Equal(old, next):
	case bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(next, 0) >= 0:
		p.note("%s: binary content differs, %d -> %d bytes", name, len(old), len(next))
	default:
		p.line(bold, "--- "+from)
		p.line(bold, "+++ "+to)
		p.hunks(old, next)
	}
}

// hunks uses an anchored diff, whose time is O(n log n) however much differs.
func (p *printer) hunks(old, next []byte) {
	text := diff.Diff("", old, "", next)
	text = text[bytes.Index(text, []byte("@@")):]
	styles := map[byte]string{'@': cyan, '-': red, '+': green}
	for line := range strings.Lines(string(text)) {
		p.line(styles[line[0]], strings.TrimSuffix(line, "\n"))
	}
}

// note marks every line of a comment, so that none passes for part of the patch.
func (p *printer) note(format string, args ...any) {
	mark := "# "
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		p.line(yellow, mark+strings.TrimSuffix(line, "\n"))
		mark = "#   "
	}
}

func (p *printer) line(style, text string) {
	if p.colour || p.terminal {
		text = visible(text)
	}
	if p.colour && style != "" {
		text = "\x1b[" + style + "m" + text + "\x1b[m"
	}
	p.out.WriteString(text + "\n")
}
