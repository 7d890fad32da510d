package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
)

// Source is a store as one layer.
type Source struct {
	Name, Mount string
	Optional    bool
	// Secret, unless nil, says whether its values are secrets, whatever the store.
	Secret *bool
	Store
}

// ofStore reports whether s, a setting of into, is one of its Store.
func (s setting) ofStore(into *Settings) bool {
	store := reflect.ValueOf(&into.Store).Elem()
	for i := range store.NumField() {
		if store.Type().Field(i).IsExported() && store.Field(i).Addr().Interface() == s.pointer() {
			return true
		}
	}
	return false
}

// pointer returns the field.
func (s setting) pointer() any {
	if c, ok := s.field.(choice); ok {
		return c.value
	}
	return s.field
}

func (l *loader) storeSettings() []setting {
	return slices.DeleteFunc(slices.Clone(l.table), func(s setting) bool { return !s.ofStore(&l.Settings) })
}

// sourceSettings returns the keys of a table that names a store, all but secret.
func (l *loader) sourceSettings(src *Source) []setting {
	return append(l.storeSettings(),
		setting{flag: "name", field: &src.Name, help: "this source's name in resources and in the log; by default its backend"},
		setting{flag: "mount", field: &src.Mount, help: "the path under which templates see its keys"},
		setting{flag: "optional", field: &src.Optional, help: "treat this source as empty until it first answers"})
}

func secretSetting(field *bool) setting {
	return setting{flag: "secret", field: field, help: "whether all of its values are secrets, or none; the default depends on the store"}
}

// ReadBackend reads the table [backend] of the resource file with that content, and returns its line too.
func ReadBackend(file string, content []byte) (src Source, line int, warnings []string, err error) {
	root, err := tomlfile.Parse(file, content)
	if err != nil {
		return Source{}, 0, nil, err
	}
	entries := root.Entries()
	at := slices.IndexFunc(entries, func(e tomlfile.Entry) bool { return e.Name() == "backend" })
	if at < 0 {
		return Source{}, 0, nil, fmt.Errorf("%s has no [backend]", file)
	}
	e := entries[at]
	l := &loader{}
	l.setVariables(os.Environ())
	table, err := e.Table()
	if err != nil {
		return Source{}, 0, nil, err
	}
	src, faults := l.readSource(e, table)
	return src, e.Line(), l.warnings, cmp.Or(faults...)
}

// readSource reads a table that names a store. It takes nothing from the flags or the rest of the file.
func (l *loader) readSource(header tomlfile.Entry, t *tomlfile.Table) (src Source, faults []error) {
	own := &loader{Settings: defaults(), from: map[string]layer{}, variables: l.variables}
	own.Backend, own.table = "", table(&own.Settings)
	known := own.sourceSettings(&src)
	var others []tomlfile.Entry
	for _, e := range t.Entries() {
		if i := slices.IndexFunc(known, func(s setting) bool { return slices.Contains(s.keys(), e.Name()) }); i < 0 {
			others = append(others, e)
		} else if err := own.readEntry(known[i], e); err != nil {
			faults = append(faults, err)
		} else {
			own.from[known[i].flag] = fromFile
		}
	}
	if own.Backend = strings.TrimSpace(own.Backend); len(faults) == 0 && (own.Backend == "" || strings.Contains(own.Backend, ",")) {
		faults = append(faults, header.Errorf(`this table must name one store; add a line such as backend = "etcd"`))
	}
	own.settleStore()
	for _, e := range others {
		if err := own.readOption(e, known, &src); errors.Is(err, errIgnored) {
			l.warnings = append(l.warnings, strings.TrimSuffix(err.Error(), errIgnored.Error()))
		} else if err != nil {
			faults = append(faults, err)
		}
	}
	src.Store, src.Name, src.Mount = own.settled(own.Store), cmp.Or(src.Name, own.Backend), path.Join("/", strings.TrimSpace(src.Mount))
	return src, faults
}

var (
	errIgnored = errors.New("\x00")
	optionName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// readOption takes a key that no store has, which for a plugin is an option of its own.
func (l *loader) readOption(e tomlfile.Entry, known []setting, src *Source) error {
	// Any other value is a plugin's option of that name.
	if _, isBool := e.Value().(bool); e.Name() == "secret" && (isBool || KindOf(l.Backend).BuiltIn()) {
		src.Secret = new(bool)
		return l.readEntry(secretSetting(src.Secret), e)
	}
	// Below a [table] line, a key meant for the whole file would be lost without a word.
	if slices.ContainsFunc(l.table, func(s setting) bool { return slices.Contains(s.keys(), e.Name()) }) {
		return e.Errorf("%s is not a setting of a store; move it above the first [table] line of the config file", e.Key)
	}
	if KindOf(l.Backend).BuiltIn() || !optionName.MatchString(e.Name()) {
		if advice := forkAdvice(e.Name()); advice != "" {
			return e.Errorf("%s is a setting of abtreece/confd, and is ignored; %s%w", e.Key, advice, errIgnored)
		}
		names := []string{"secret"}
		for _, s := range known {
			names = append(names, s.keys()...)
		}
		if near := suggest.Nearest(e.Name(), names); near != "" {
			return e.Errorf("%s is not a setting of a store, and is ignored; did you mean %s?%w", e.Key, near, errIgnored)
		}
		return e.Errorf("%s is not a setting of a store, and is ignored%w", e.Key, errIgnored)
	}
	var list []string
	switch value := e.Value().(type) {
	case int64, bool, float64:
		list = []string{fmt.Sprint(value)}
	default:
		if err := l.readEntry(setting{field: &list, private: true}, e); err != nil {
			return err
		}
	}
	if l.Options == nil {
		l.Options = map[string]string{}
	}
	l.Options[e.Name()] = strings.Join(list, ",")
	return nil
}

// readSources reads the tables [[source]].
func (l *loader) readSources(e tomlfile.Entry) (faults []error) {
	headers, tables, err := e.Tables()
	if err != nil {
		return []error{err}
	}
	for i, t := range tables {
		src, more := l.readSource(headers[i], t)
		if len(more) == 0 && slices.ContainsFunc(l.Sources, func(s Source) bool { return s.Name == src.Name }) {
			more = append(more, headers[i].Errorf("two sources are named %q; give each its own name", src.Name))
		}
		l.Sources, faults = append(l.Sources, src), append(faults, more...)
	}
	return faults
}

// settleSources makes the layers from -backend, unless the file's tables give them.
func (l *loader) settleSources() error {
	if len(l.Sources) > 0 && l.from["backend"] <= fromFile {
		for _, s := range l.storeSettings() {
			// Images often have a CONFD_DIR for their own scripts.
			if l.from[s.flag] != fromDefault && (s.flag != "dir" || l.from[s.flag] != fromVariable) {
				l.warnf("Ignoring the setting %s, since %s has [[source]] tables; move it into the table of the source that needs it", s.flag, l.ConfigFile)
			}
		}
		return nil
	}
	if len(l.Sources) > 0 {
		l.warnf("Ignoring the [[source]] tables of %s, since a flag or a variable sets the backend", l.ConfigFile)
	}
	names := splitList(l.Backend)
	if len(names) == 0 {
		return usagef("-backend names no store; write it as in -backend file,etcd")
	}
	if l.Namespace != "" && slices.Contains(names, "vault") && slices.Contains(names, "kubernetes") {
		return usagef("-namespace could be for vault or for kubernetes; write [[source]] tables in the config file")
	}
	servers := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isServer(name) })
	l.Sources = nil
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return usagef("-backend has %s twice; for two such stores, write [[source]] tables in the config file", name)
		}
		store := l.Store
		store.Backend = name
		// An address or a password is for the server among them, and must reach no other.
		if len(servers) > 0 && !isServer(name) && len(names) > 1 {
			store = store.withoutServer()
		}
		if name != "file" && slices.Contains(names, "file") {
			store.Files, store.Filter, store.FileVerbatim = nil, defaults().Filter, false
		}
		if name != "dir" && (KindOf(name).BuiltIn() || slices.Contains(names, "dir")) {
			store.Dirs = nil // images set CONFD_DIR for their own scripts
		}
		l.Sources = append(l.Sources, Source{Name: name, Mount: "/", Store: l.settled(store)})
	}
	if slices.Contains(servers, "consul") {
		servers = slices.DeleteFunc(servers, func(name string) bool { return name == "consul-services" })
	}
	if len(servers) == 0 {
		servers = slices.DeleteFunc(names, func(name string) bool { return KindOf(name).Place != Elsewhere })
	}
	if len(servers) > 1 && !reflect.DeepEqual(l.Store, l.withoutServer()) {
		return usagef("an address or a credential could be for %s or for %s; write [[source]] tables in the config file", servers[0], servers[1])
	}
	l.warnOfUnused()
	return nil
}

func isServer(backend string) bool { return KindOf(backend).Place == Server }

func (s Store) withoutServer() Store {
	return Store{
		Backend: s.Backend, Scheme: defaults().Scheme, Files: s.Files, Filter: s.Filter, FileVerbatim: s.FileVerbatim, Dirs: s.Dirs,
		Separator: s.Separator, Table: s.Table, Datacenter: s.Datacenter, Namespace: s.Namespace, Region: s.Region,
		Kubeconfig: s.Kubeconfig, Selector: s.Selector, ServiceHealth: s.ServiceHealth,
	}
}
