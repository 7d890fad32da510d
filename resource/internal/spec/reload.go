package spec

import (
	"os"
	"strings"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/tomlfile"
)

// ReloadSignal is the value of reload_signal.
type ReloadSignal struct {
	Signal  os.Signal
	Restart bool
}

// Reload is how a service is made to take its files. The zero value does nothing.
type Reload struct {
	Cmd string
	ReloadSignal
	PIDFile string
}

// ReloadOf returns the reload that the shared keys of a resource or a group give.
func ReloadOf(shared map[string]any) Reload {
	return Reload{Setting(shared, "reload_cmd", ""), Setting(shared, "reload_signal", ReloadSignal{}), Setting(shared, "pid_file", "")}
}

// Setting returns one of the shared keys, or fallback if it is not set.
func Setting[T any](shared map[string]any, key string, fallback T) T {
	if value, ok := shared[key].(T); ok {
		return value
	}
	return fallback
}

func readSignal(e tomlfile.Entry) (ReloadSignal, error) {
	name := e.Literal()
	if name == "" {
		var err error
		if name, err = e.String(); err != nil {
			return ReloadSignal{}, err
		}
	}
	if strings.EqualFold(strings.TrimSpace(name), "restart") {
		return ReloadSignal{Restart: true}, nil
	}
	signal, err := child.ParseSignal(name)
	if err != nil {
		return ReloadSignal{}, e.Errorf("reload_signal %v", err)
	}
	return ReloadSignal{Signal: signal}, nil
}

// checkReload refuses keys that do not go together.
func (s *Resource) checkReload() error {
	switch how := ReloadOf(s.Shared); {
	case how.Cmd != "" && how.ReloadSignal != ReloadSignal{}:
		return s.entries["reload_signal"].Errorf("reload_signal and reload_cmd cannot both be set; keep one of them")
	case how.PIDFile != "" && how.Restart:
		return s.entries["pid_file"].Errorf(`confd can restart only the program that it runs; remove pid_file, or name a signal such as "HUP"`)
	case how.PIDFile != "" && how.Signal == nil:
		return s.entries["pid_file"].Errorf(`pid_file needs reload_signal; add one, such as reload_signal = "HUP"`)
	}
	return nil
}
