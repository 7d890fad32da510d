package preview

import (
	"bytes"
	"os"

	"github.com/mattn/go-isatty"

	"github.com/confd/confd/resource/status"
)

// PrintChange writes a change of the history as [Print] does, under a heading.
func PrintChange(f *os.File, heading string, d status.Diff) error {
	p := &printer{colour: Colour(f), terminal: isatty.IsTerminal(f.Fd())}
	p.change(heading, d)
	_, err := p.out.WriteTo(f)
	return err
}

func (p *printer) change(heading string, d status.Diff) {
	for line := range bytes.Lines([]byte(heading)) {
		p.note("%s", line)
	}
	if len(d.Files) == 0 {
		p.note("This change produced no files.")
	}
	for i, file := range d.Files {
		name := quote(file.Dest)
		from, to := name, name
		switch file.Action {
		case status.Added:
			from = "/dev/null"
			p.note("%s: new file", name)
		case status.Removed:
			to = "/dev/null"
			p.note("%s: removed", name)
		}
		switch {
		case i >= len(d.Contents) || d.Contents[i].Missing:
			p.note("%s: the content is not kept, so there is no diff.\nIt was too large, or may hold secrets, which are kept through a restart only with -cache-secrets.", name)
		case file.Action == status.Changed && bytes.Equal(d.Contents[i].Old, d.Contents[i].New):
			p.note("%s: the content is the same as before", name)
		default:
			p.content(name, from, to, d.Contents[i].Old, d.Contents[i].New)
		}
	}
}
