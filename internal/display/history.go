package display

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/confd/confd/resource/status"
)

// A line of the history names only so many keys, files and resources.
const keysInLine, namesInLine = 3, 2

// History is the text of `confd history`.
func History(changes []status.Change) string {
	if len(changes) == 0 {
		return "The history has no changes.\n"
	}
	rows := [][]string{{"ID", "TIME", "RESOURCE", "OUTCOME", "FILES", "CAUSE"}}
	for _, c := range changes {
		rows = append(rows, []string{
			strconv.FormatUint(c.ID, 10), clock(c.Time), firstFew(c.Resources, namesInLine), outcome(c),
			firstFew(files(c), namesInLine), cause(c, keysInLine),
		})
	}
	return strings.TrimSuffix(aligned(rows), "\n")
}

// Change is all that the history says of one change, but for its files.
func Change(c status.Change) string {
	return Printable(fmt.Sprintf("Change %d of %s, %s: %s", c.ID, strings.Join(c.Resources, ", "), clock(c.Time), outcome(c))) + "\n" +
		"Cause: " + Printable(cause(c, len(c.Cause.Keys))) + "\n" + fault("Error", c.Error)
}

func cause(c status.Change, mostKeys int) string {
	return cmp.Or(c.Cause.Text(mostKeys), string(c.Cause.Kind))
}

func outcome(c status.Change) string {
	if c.Step != "" {
		return fmt.Sprintf("%s at %s", c.Outcome, c.Step)
	}
	return string(c.Outcome)
}

func files(c status.Change) (names []string) {
	for _, f := range c.Files {
		if f.Action == status.Changed {
			names = append(names, f.Dest)
		} else {
			names = append(names, fmt.Sprintf("%s (%s)", f.Dest, f.Action))
		}
	}
	return names
}
