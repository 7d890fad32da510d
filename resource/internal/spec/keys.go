package spec

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/internal/format"
	"github.com/confd/confd/internal/schema"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/tomlfile"
)

type decoder func(*Resource, tomlfile.Entry) error

// field decodes a key straight into a field.
func field[T any](read func(tomlfile.Entry) (T, error), at func(*Resource) *T) decoder {
	return func(s *Resource, e tomlfile.Entry) (err error) {
		*at(s), err = read(e)
		return err
	}
}

// shared decodes a key that holds for the resource's whole group.
func shared[T comparable](read func(tomlfile.Entry) (T, error)) decoder {
	return func(s *Resource, e tomlfile.Entry) error {
		value, err := read(e)
		if err == nil && any(value) != "" {
			s.Shared[e.Name()] = value
		}
		return err
	}
}

// expanded has ${VAR} replaced in a key before it is decoded.
func expanded(decode decoder) decoder {
	return func(s *Resource, e tomlfile.Entry) error {
		e, err := e.Expand(s.opts.Machine.LookupEnv)
		if err != nil {
			return err
		}
		return decode(s, e)
	}
}

// templateKeys has every key of the table [template].
var templateKeys = map[string]struct {
	schema schema.Schema
	decode decoder
}{
	"src": {
		schema.String("The template, as a path under templates/."),
		expanded(field(tomlfile.Entry.String, func(s *Resource) *string { return &s.Src })),
	},
	"dest": {
		schema.String("The file to write. With for_each it is a template, as in /etc/app/{{.Name}}.conf."),
		expanded(decodeDest),
	},
	"for_each": {
		schema.String("A key. confd renders one file for each of its child keys."),
		expanded(decodeForEach),
	},
	"left_delimiter": {
		schema.Matching("Opens an action in the template, instead of {{.", `^\S+$`),
		field(readDelimiter, func(s *Resource) *string { return &s.delimiters.Left }),
	},
	"right_delimiter": {
		schema.Matching("Closes an action in the template, instead of }}.", `^\S+$`),
		field(readDelimiter, func(s *Resource) *string { return &s.delimiters.Right }),
	},
	"output_format": {
		schema.Choice("The output must parse in this format, or the destination file is not changed.", append(format.Names(), "yml", "")...),
		field(readFormat, func(s *Resource) *string { return &s.Format }),
	},
	"prefix": {
		schema.String("A prefix that is added to each entry of keys. The template sees the keys without it."),
		expanded(field(tomlfile.Entry.String, func(s *Resource) *string { return &s.Scope.Prefix })),
	},
	"keys": {
		schema.Strings("The keys to fetch, each with everything under it. The template sees no others."),
		expanded(field(tomlfile.Entry.Strings, func(s *Resource) *[]string { return &s.Scope.Keys })),
	},
	"allow_empty": {
		schema.Bool("Render even if the store has lost its keys, or for_each has no children at start."),
		field(tomlfile.Entry.Bool, func(s *Resource) *bool { return &s.Scope.AllowEmpty }),
	},
	"sources": {
		schema.Strings("The names of the sources to read. By default, all of them."),
		expanded(decodeSources),
	},
	"mode": {
		schema.IntOr(`The permissions of dest in octal, such as "0644". By default, the file keeps its permissions.`, 0, `^\s*((0o?)?[0-7]{1,4})?\s*$`),
		decodeMode,
	},
	"uid": {
		schema.Int("The numeric ID of the user who owns dest. It overrides owner.", -1),
		field(readID, func(s *Resource) *string { return &s.access.uid }),
	},
	"gid": {
		schema.Int("The numeric ID of the group of dest. It overrides group.", -1),
		field(readID, func(s *Resource) *string { return &s.access.gid }),
	},
	"owner": {
		schema.IntOr("The user who owns dest, by name or number.", 0, ""),
		expanded(field(readAccount, func(s *Resource) *string { return &s.access.owner })),
	},
	"group": {
		schema.IntOr("The group of dest, by name or number.", 0, ""),
		expanded(field(readAccount, func(s *Resource) *string { return &s.access.group })),
	},
	"check_cmd": {
		schema.String("A command that must accept the new file, {{.src}}, before it replaces the destination file."),
		decodeCheck,
	},
	"check_cmd_timeout": {
		schema.Duration("The time limit for check_cmd and verify_cmd. The default is 60s, and 0 means no limit."),
		field(tomlfile.Entry.Duration, func(s *Resource) *time.Duration { return &s.CheckTimeout }),
	},
	"required_keys": {
		schema.Strings("Patterns that must each match a key, or the destination file is not changed."),
		expanded(field(readPatterns, func(s *Resource) *[]string { return &s.requiredKeys })),
	},
	"reload_group": {
		schema.String("Resources with the same name here share one reload. By default, those with the same reload_cmd do."),
		field(tomlfile.Entry.String, func(s *Resource) *string { return &s.ReloadGroup }),
	},
	"depends_on": {
		schema.Strings("The resources to apply before this one."),
		field(tomlfile.Entry.Strings, func(s *Resource) *[]string { return &s.DependsOn }),
	},
	"bundle": {
		schema.Strings("A label shared by resources that change together or not at all, or a list of the other resources."),
		decodeBundle,
	},

	"reload_cmd": {
		schema.String("A command that makes the service read the new files."),
		shared(readCommand),
	},
	"reload_signal": {
		schema.IntOr(`A signal to send instead of reload_cmd, such as "HUP", or "restart".`, 1, ""),
		shared(readSignal),
	},
	"pid_file": {
		schema.String("The file with the ID of the process that gets reload_signal. By default, the program that confd runs gets it."),
		expanded(shared(tomlfile.Entry.String)),
	},
	"verify_cmd": {
		schema.String("A command that must accept the installed files before the reload, or confd restores the old files."),
		shared(readGuard),
	},
	"health_cmd": {
		schema.String("A command that must pass after the reload, or confd restores the old files."),
		shared(readGuard),
	},
	"health_timeout": {
		schema.Duration("How long the service has to become healthy. The default is 30s, and the minimum is 3s."),
		shared(readHealthTimeout),
	},
	"reload_cmd_timeout": {
		schema.Duration("The time limit for reload_cmd. The default is 5m, and 0 means no limit."),
		shared(tomlfile.Entry.Duration),
	},
	"on_reload_failure": {
		schema.Choice("Whether to try a failed reload again, which is the default, or to restore the old files.", "retry", "rollback"),
		shared(readOnFailure),
	},
	"reload_retries": {
		schema.Int("How many times -onetime retries a failed reload. The default is 5.", 0),
		shared(readCount),
	},
	"debounce": {
		schema.Duration("With -watch, wait until the keys have not changed for this long."),
		shared(tomlfile.Entry.Duration),
	},
	"max_wait": {
		schema.Duration("The longest time that debounce may delay a change. The default is four times debounce."),
		shared(tomlfile.Entry.Duration),
	},
	"min_reload_interval": {
		schema.Duration("The minimum time between two reloads."),
		shared(tomlfile.Entry.Duration),
	},
}

func decodeDest(s *Resource, e tomlfile.Entry) (err error) {
	if s.Dest, err = e.String(); err != nil || s.Dest == "" {
		return err
	}
	if os.IsPathSeparator(s.Dest[len(s.Dest)-1]) {
		return e.Errorf("dest ends in a slash; name the file to write, not its directory")
	}
	s.Path, err = filepath.Abs(s.Dest)
	return err
}

func decodeCheck(s *Resource, e tomlfile.Entry) (err error) {
	if s.CheckCmd, err = readCommand(e); err != nil || s.CheckCmd == "" {
		return err
	}
	if s.Check, err = shell.Parse("check_cmd", s.CheckCmd); err != nil {
		return e.Errorf(`check_cmd is not a valid template (%v); write {{.src}} for the staged file and {{"{{"}} for plain braces`, err)
	}
	if s.Check.Misspelt() {
		s.warn(e.Errorf("check_cmd knows only {{.src}}, in lower case; any other name becomes <no value>"))
	}
	return nil
}

// decodeBundle takes a label that the members share, or a list of the other members.
func decodeBundle(s *Resource, e tomlfile.Entry) (err error) {
	if label, ok := e.Value().(string); ok {
		s.BundleLabel = label
		return nil
	}
	s.BundleWith, err = e.Strings()
	return err
}

// readCommand trims only what cannot matter to the shell, so that equal commands compare equal.
func readCommand(e tomlfile.Entry) (string, error) {
	line, err := e.String()
	if trimmed := strings.TrimSpace(line); !strings.HasSuffix(trimmed, `\`) {
		line = trimmed
	}
	return line, err
}

func readGuard(e tomlfile.Entry) (string, error) {
	line, err := readCommand(e)
	if shell.NamesDest(line) {
		return "", e.Errorf("%s runs on the installed files and has no {{.src}} or {{.dest}}; name them, or use check_cmd", e.Name())
	}
	return line, err
}

func readHealthTimeout(e tomlfile.Entry) (time.Duration, error) {
	d, err := e.Duration()
	if err == nil && d < HealthyFor {
		err = e.Errorf("health_cmd must pass for %s in a row, so health_timeout must be at least that", HealthyFor)
	}
	return d, err
}

func readOnFailure(e tomlfile.Entry) (string, error) {
	text, err := e.String()
	if text = strings.ToLower(text); err == nil && text != "retry" && text != "rollback" {
		err = e.Errorf(`on_reload_failure must be "retry" or "rollback"`)
	}
	return text, err
}

func readCount(e tomlfile.Entry) (int, error) {
	n, err := e.Int()
	if err == nil && n < 0 {
		err = e.Errorf("%s must be 0 or more", e.Key)
	}
	return n, err
}

func readPatterns(e tomlfile.Entry) ([]string, error) {
	patterns, err := e.Strings()
	for i, pattern := range patterns {
		patterns[i] = path.Join("/", pattern)
		if _, err := path.Match(patterns[i], ""); errors.Is(err, path.ErrBadPattern) {
			return nil, e.Errorf(`%q is not a valid pattern; close each [ and escape a literal one with \`, pattern)
		}
	}
	return patterns, err
}

func readFormat(e tomlfile.Entry) (string, error) {
	name, err := e.String()
	if name = strings.ToLower(strings.TrimSpace(name)); name == "yml" {
		name = "yaml"
	}
	if err == nil && name != "" && !slices.Contains(format.Names(), name) {
		err = e.Errorf("output_format must be one of %s", strings.Join(format.Names(), ", "))
	}
	return name, err
}
