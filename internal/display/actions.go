package display

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/status"
)

const namesInSentence = 10

// Action is a pause, a resume or a rollback that is over.
type Action struct {
	// Name is the resource as it was typed, or "" for all.
	Name string
	// ID is the change that a rollback was to go back to, or 0.
	ID uint64
	// Locators are the flags that the next command needs too.
	Locators []string
	// After is how things stand now.
	After status.Report
	Now   time.Time
}

// Paused is the text of `confd pause`.
func (a Action) Paused(names []string) string {
	if len(names) == 0 {
		return "confd has not loaded any resource yet; once it has, confd status shows what is paused.\n" + a.howToResume()
	}
	return fmt.Sprintf("Paused %s. confd will neither update nor repair the files.\n", sentence(names)) + a.standing() + a.howToResume()
}

// Resumed is the text of `confd resume`.
func (a Action) Resumed(names []string, retry bool) string {
	text := "Nothing was resumed.\n"
	if len(names) > 0 {
		text = fmt.Sprintf("Resumed %s. The files will follow the store again.\n", sentence(names))
	}
	if retry {
		text += "Rejected changes will be tried again.\n"
	}
	return text + a.standing() + "To check the result: " + a.command("status") + "\n"
}

// RolledBack is the text of `confd rollback`.
func (a Action) RolledBack(c status.Change) string {
	text := fmt.Sprintf("The files of %s already had that content.\n", Printable(a.Name))
	if c.ID != 0 {
		to := fmt.Sprint("before change ", c.Cause.Before)
		if a.ID != 0 {
			to = fmt.Sprint("the files of change ", a.ID)
		}
		text = fmt.Sprintf("Rolled %s back to %s. This is change %d: %s.\n", sentence(c.Resources), to, c.ID, outcome(c))
		text += "Files: " + sentence(files(c)) + "\n"
	}
	return text + a.Held()
}

// Held says what is paused after a rollback, whether or not that has worked.
func (a Action) Held() string {
	name := strings.TrimSuffix(a.Name, ".toml")
	if !slices.ContainsFunc(a.After.Resources, func(r status.Resource) bool { return r.Name == name && r.Pause != nil }) {
		return ""
	}
	return a.standing() + "Resuming applies the current keys and templates, so fix those first.\n" + a.howToResume()
}

// standing lists every pause, since an earlier one may have been forgotten.
func (a Action) standing() string {
	text := pauses(a.After.Resources, a.Now)
	if text != "" {
		text = "\n" + text
	}
	if a.After.Stopped {
		text += "confd is not running. This applies at its next start, and to -onetime runs.\n"
	}
	return text
}

func (a Action) howToResume() string {
	if a.Name == "" {
		return "To resume: " + a.command("resume") + "\n"
	}
	return "To resume: " + a.command("resume", a.Name) + "\n"
}

func (a Action) command(words ...string) string { return CommandLine(append(words, a.Locators...)...) }

func sentence(names []string) string { return Printable(firstFew(names, namesInSentence)) }
