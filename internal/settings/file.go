package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
)

func (l *loader) readFile() error {
	if l.ConfigFile == "" {
		return nil
	}
	data, err := os.ReadFile(l.ConfigFile)
	if errors.Is(err, fs.ErrNotExist) {
		if l.from["config-file"] != fromDefault {
			l.warnf("The config file %s does not exist, so it sets nothing; check -config-file", l.ConfigFile)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w; give -config-file a readable TOML file", err)
	}
	file, err := tomlfile.Parse(l.ConfigFile, data)
	if err != nil {
		if l.Command != "validate" {
			l.salvageLocation(data)
		}
		return err
	}
	var faults []error
	for _, e := range file.Entries() {
		if e.Name() == "source" {
			faults = append(faults, l.readSources(e)...)
			continue
		}
		i := slices.IndexFunc(l.table, func(s setting) bool { return slices.Contains(s.keys(), e.Name()) })
		if i < 0 {
			l.warnf("Ignoring %v", l.unknownKey(e))
			continue
		}
		if s := l.table[i]; l.from[s.flag] <= fromFile {
			if err := l.readEntry(s, e); err != nil {
				faults = append(faults, err)
				continue
			}
			l.from[s.flag] = fromFile
		}
	}
	if l.Command != "validate" && len(faults) > 0 {
		return faults[0]
	}
	return errors.Join(faults...)
}

func (l *loader) readEntry(s setting, e tomlfile.Entry) error {
	expand := e.Expand
	if s.private {
		expand = e.ExpandSecret
	}
	e, err := expand(func(name string) (string, bool) {
		text, set := l.variables[name]
		return text, set
	})
	if err != nil {
		return err
	}
	return s.setEntry(e)
}

func (l *loader) unknownKey(e tomlfile.Entry) error {
	if _, err := e.Table(); err == nil {
		if e.Name() == "template" {
			return e.Errorf("[%s] belongs in a resource file, not in the config file; resources are read from conf.d under -confdir", e.Key)
		}
		return e.Errorf("[%s] is not a known table; settings go above the first [table] line", e.Key)
	}
	known := []string{"source"}
	for _, s := range l.table {
		known = append(known, s.keys()...)
	}
	if advice := forkAdvice(e.Name()); advice != "" {
		return e.Errorf("%s is a setting of abtreece/confd; %s", e.Key, advice)
	}
	if e.Name() == "quiet" || e.Name() == "verbose" || e.Name() == "debug" {
		return e.Errorf("%s is not a setting; use log_level", e.Key)
	}
	if near := suggest.Nearest(e.Name(), known); near != "" {
		return e.Errorf("%s is not a setting; did you mean %s?", e.Key, near)
	}
	return e.Errorf("%s is not a setting; confd -help lists them", e.Key)
}

// assign sets field to what read returns, unless that fails.
func assign[T any](field *T, read func() (T, error)) error {
	value, err := read()
	if err == nil {
		*field = value
	}
	return err
}

func (s setting) setEntry(e tomlfile.Entry) (err error) {
	switch field := s.field.(type) {
	case *string:
		return assign(field, e.String)
	case *[]string:
		return assign(field, e.Strings)
	case *bool:
		return assign(field, e.Bool)
	case *time.Duration:
		return assign(field, e.Duration)
	case *interval:
		if n, ok := e.Value().(int64); ok {
			return s.set(strconv.FormatInt(n, 10))
		}
		return assign((*time.Duration)(field), e.Duration)
	case *slog.Level, choice:
		var name string
		if name, err = e.String(); err != nil {
			return err
		}
		if err := s.set(name); err != nil {
			return e.Errorf(`%s %v; write it as in %[1]s = %[3]q`, e.Key, err, s.shown())
		}
	}
	return err
}
