package settings

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// settleProgramEnv leaves ProgramEnv set only if a program is to get it. The commands are spared
// a message, so that they can be given the daemon's own line.
func (l *loader) settleProgramEnv() error {
	keys := l.ProgramEnv
	if l.Command != "" || l.Program == nil || l.Noop {
		l.ProgramEnv = nil
	}
	for i, key := range keys {
		keys[i] = strings.TrimSpace(key)
	}
	switch {
	case len(keys) == 0 || l.Command != "":
	case slices.Contains(keys, "") || slices.Contains(keys, "optional:"):
		return errors.New("-program-env is empty; name a folder of keys, such as /myapp/env, or / for all")
	case l.Program == nil && l.from["program-env"] == fromFlag:
		return usagef("-program-env needs a program; put it after --, as in: confd -program-env %s -- myapp", keys[0])
	case l.Program != nil && l.SyncOnly && !l.Onetime:
		return errors.New("-program-env restarts the program, which -sync-only does not allow; remove one, or add -onetime")
	}
	return nil
}

// NeedsConfD reports whether a confdir without conf.d is a mistake. A program may do with its environment
// alone, but a confdir that was named must at least exist.
func (s Settings) NeedsConfD() bool {
	if len(s.ProgramEnv) == 0 {
		return true
	}
	_, err := os.Stat(s.Confdir)
	return err != nil && s.Confdir != defaults().Confdir
}
