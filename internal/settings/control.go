package settings

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/confd/confd/internal/tomlfile"
)

// Controls reports whether the command is one that asks a daemon, or the state that it has left.
// Of the settings, such a command needs only those that say where the daemon is.
func (s Settings) Controls() bool {
	return slices.Contains([]string{"status", "history", "rollback", "pause", "resume"}, s.Command)
}

func (l *loader) settleControl() error {
	switch {
	case len(l.Args) > 0 && l.Args[0] == "": // an unset shell variable must not stand for all
		return usagef("the resource's name is empty; give a name, as confd status lists them")
	case l.from["for"] == fromFlag && l.For == 0:
		return usagef("-for must be above zero; leave it out for a pause that lasts until confd resume")
	case l.Noop && l.Command != "status" && l.Command != "history":
		return usagef("-noop does not work with confd %s; remove it", l.Command)
	case len(l.Args) < 2:
		return nil
	}
	var err error
	if l.Change, err = strconv.ParseUint(l.Args[1], 10, 64); err != nil || l.Change == 0 {
		return usagef("an ID is a number from the first column of confd history; write confd %s RESOURCE ID", l.Command)
	}
	return nil
}

func (l *loader) settleLocators() {
	l.MetricsInFile = l.from["metrics-addr"] == fromFile
	for _, flag := range []string{"config-file", "confdir", "state-dir"} {
		if s, _ := l.byFlag(flag); l.from[flag] == fromFlag {
			l.Locators = append(l.Locators, "-"+flag, s.shown())
		}
	}
}

// salvageLocation takes confdir and state_dir from the sound lines of a file that is not TOML as a whole.
func (l *loader) salvageLocation(data []byte) {
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
			return
		}
		file, err := tomlfile.Parse(l.ConfigFile, line)
		if err != nil {
			continue
		}
		for _, e := range file.Entries() {
			for _, flag := range []string{"confdir", "state-dir"} {
				if s, _ := l.byFlag(flag); slices.Contains(s.keys(), e.Name()) && l.from[flag] <= fromFile && l.readEntry(s, e) == nil {
					l.from[flag] = fromFile
				}
			}
		}
	}
}

// Looks reports whether the run only shows what would happen, and so must make nothing in a store.
func (s Settings) Looks() bool { return s.Noop || s.Command != "" }
