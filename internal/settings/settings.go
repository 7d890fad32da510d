// Package settings reads confd's flags, its CONFD_* variables and confd.toml,
// all from one table.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/confd/confd/backends"
)

// Settings is what the three layers add up to.
type Settings struct {
	// Help and Version ask for a text and an exit. With either, only Command counts.
	Help, Version bool

	// Command is the subcommand, if any, Args its words, and Program what follows "--".
	Command string
	Args    []string
	Program []string
	// ProgramEnv is empty unless a program is to start.
	ProgramEnv []string

	Onetime bool
	// Watch is false whenever Onetime is true.
	Watch bool
	// Interval is positive. IntervalSet says that it is the user's, not the default.
	Interval        time.Duration
	IntervalSet     bool
	ShutdownTimeout time.Duration
	Wait            time.Duration

	Debounce, MaxWait, MinReloadInterval time.Duration

	ConfigFile    string
	Confdir       string
	Prefix        string
	Noop          bool
	Diff          bool
	Strict        bool
	SyncOnly      bool
	KeepStageFile bool
	SecretKeyring string
	CacheDir      string
	CacheSecrets  bool
	StateDir      string
	HostID        string

	// These are for the commands that list them among their flags.
	Values, JSON, Retry   bool
	For                   time.Duration
	Reason                string
	Check, Update, Export bool
	Out, InitDir          string
	// Overlay is nil without -set and -unset.
	Overlay    *backends.Overlay
	set, unset []string
	// Change is the ID that follows the resource of history or rollback, or 0.
	Change uint64
	// Locators are the flags by which such a command was told where its daemon is.
	Locators []string

	LogLevel    slog.Level
	LogFormat   string
	MetricsAddr string
	// MetricsInFile says, for status, that the address is that of the config file.
	MetricsInFile bool

	// Store is what the flags say of a store, and Sources the layers that come of it, lowest first.
	Store
	Sources   []Source
	PluginDir string
}

// Store says which store to read, and how.
type Store struct {
	// Backend is in lower case. Whether such a backend exists is not checked.
	Backend string
	// Looking says that the run must make nothing in the store. No setting of its own gives it.
	Looking bool
	// Nodes are the addresses that were given. [Store.ResolveNodes] returns those to use.
	Nodes     []string
	Scheme    string
	SRVDomain string
	SRVRecord string

	ClientCAKeys   string
	ClientCert     string
	ClientKey      string
	ClientInsecure bool
	BasicAuth      bool
	Username       string
	Password       string
	PasswordFile   string

	AuthType      string
	AuthToken     string
	AuthTokenFile string
	RoleID        string
	SecretID      string
	SecretIDFile  string
	AppID         string
	UserID        string
	Path          string
	Namespace     string

	Kubeconfig, Selector string

	Files          []string
	Filter         string
	FileVerbatim   bool
	Dirs           []string
	Separator      string
	Table          string
	Datacenter     string
	ServiceHealth  string
	SentinelMaster string
	Region         string
	// Options are the keys of a plugin's own.
	Options map[string]string

	etcdPeers []string
	ambient   []string
}

// ErrUsage matches, through [errors.Is], the errors that mean a bad command line.
var ErrUsage = errors.New("bad command line")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// layer is where a setting's value came from. Higher ones win.
type layer int

const (
	fromDefault layer = iota
	fromFile
	fromVariable
	fromFlag
)

// loader fills in Settings from the highest layer down, so that the flags and
// variables can name the file.
type loader struct {
	Settings
	table     []setting
	from      map[string]layer // by flag
	variables map[string]string
	warnings  []string
	// backendWord is the backend that a word of the command line names.
	backendWord string
}

// Load reads args (without the program's name), then the variables in environ,
// then the config file. Warnings are whole sentences for the log, and come with
// an error too. Neither shows a setting's value. After a fault in the file the
// other settings still hold, and for validate the error joins all its faults.
func Load(args, environ []string) (Settings, []string, error) {
	l := &loader{Settings: defaults(), from: map[string]layer{}}
	l.table = table(&l.Settings)
	err := l.load(args, environ)
	return l.Settings, l.warnings, err
}

func (l *loader) load(args, environ []string) error {
	if err := l.readFlags(args); err != nil || l.Help || l.Version {
		return err
	}
	l.readVariables(environ)
	if l.Command == "completion" || l.Command == "init" || l.Command == "schema" {
		return nil // they need no setting, and their users may not be able to read the file
	}
	if l.Command == "test" && l.from["config-file"] == fromDefault {
		l.ConfigFile = "" // a test must give the same result on every machine
	}
	err := l.readFile()
	if l.Controls() {
		l.settleLocators()
	}
	l.settleStore()
	if l.Command != "" && l.from["wait"] != fromFlag {
		l.Wait = 0 // that of the file is the daemon's, and would hide or delay failures
	}
	l.warnOfIdle()
	l.Watch = l.Watch && !l.Onetime
	l.settleInterval()
	l.warnOfFork()
	return cmp.Or(err, l.settleDiff(), l.refuseNoopRollout(), l.settleProgramEnv(), l.settleSources())
}

func (l *loader) settleStore() {
	l.Backend = strings.ToLower(cmp.Or(l.Backend, defaults().Backend))
	l.Scheme = strings.ToLower(cmp.Or(l.Scheme, defaults().Scheme))
	l.settleDiscovery()
}

// shortestInterval stands in for an interval of zero, which would spin.
const shortestInterval = time.Second

func (l *loader) settleInterval() {
	l.IntervalSet = l.from["interval"] != fromDefault
	switch {
	case l.Interval > 0:
	case l.Onetime:
		l.Interval, l.IntervalSet = defaults().Interval, false
	case l.Watch:
		l.Interval, l.IntervalSet = defaults().Interval, false
		l.warnf("The interval is not above zero, so -watch uses its default; remove the setting")
	default:
		l.Interval = shortestInterval
		l.warnf("The interval is not above zero, so confd polls every %s; use -watch to follow changes at once", l.Interval)
	}
}

// settleDiscovery lets the highest layer decide between the three ways to name
// the nodes. Within one layer, a record beats a domain, which beats a list.
func (l *loader) settleDiscovery() {
	var rival layer
	if len(l.Nodes) > 0 {
		rival = l.from["node"]
	}
	if l.from["srv-domain"] < rival {
		l.SRVDomain = ""
	}
	if l.SRVDomain != "" {
		rival = l.from["srv-domain"]
	}
	if l.from["srv-record"] < rival {
		l.SRVRecord = ""
	}
}

func (l *loader) setVariables(environ []string) {
	l.variables = map[string]string{}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		l.variables[name] = text
	}
}

func (l *loader) readVariables(environ []string) {
	l.setVariables(environ)
	for _, s := range l.table {
		for _, name := range s.variables() {
			text := l.variables[name]
			if strings.TrimSpace(text) == "" || l.from[s.flag] != fromDefault {
				continue
			}
			if list, ok := s.field.(*[]string); ok {
				*list = splitList(text)
			} else if err := s.set(text); err != nil {
				l.warnf("Ignoring the variable %s, which %v", name, err)
				continue
			}
			l.from[s.flag] = fromVariable
		}
	}
}

func splitList(text string) []string {
	var list []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

func (l *loader) warnf(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}
