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

// decoders has every key of the table [template].
var decoders = map[string]decoder{
	"src":               expanded(field(tomlfile.Entry.String, func(s *Resource) *string { return &s.Src })),
	"dest":              expanded(decodeDest),
	"for_each":          expanded(decodeForEach),
	"left_delimiter":    field(readDelimiter, func(s *Resource) *string { return &s.delimiters.Left }),
	"right_delimiter":   field(readDelimiter, func(s *Resource) *string { return &s.delimiters.Right }),
	"output_format":     field(readFormat, func(s *Resource) *string { return &s.Format }),
	"prefix":            expanded(field(tomlfile.Entry.String, func(s *Resource) *string { return &s.Scope.Prefix })),
	"keys":              expanded(field(tomlfile.Entry.Strings, func(s *Resource) *[]string { return &s.Scope.Keys })),
	"allow_empty":       field(tomlfile.Entry.Bool, func(s *Resource) *bool { return &s.Scope.AllowEmpty }),
	"sources":           expanded(decodeSources),
	"mode":              decodeMode,
	"uid":               field(readID, func(s *Resource) *string { return &s.access.uid }),
	"gid":               field(readID, func(s *Resource) *string { return &s.access.gid }),
	"owner":             expanded(field(readAccount, func(s *Resource) *string { return &s.access.owner })),
	"group":             expanded(field(readAccount, func(s *Resource) *string { return &s.access.group })),
	"check_cmd":         decodeCheck,
	"check_cmd_timeout": field(tomlfile.Entry.Duration, func(s *Resource) *time.Duration { return &s.CheckTimeout }),
	"required_keys":     expanded(field(readPatterns, func(s *Resource) *[]string { return &s.requiredKeys })),
	"reload_group":      field(tomlfile.Entry.String, func(s *Resource) *string { return &s.ReloadGroup }),
	"depends_on":        field(tomlfile.Entry.Strings, func(s *Resource) *[]string { return &s.DependsOn }),
	"bundle":            decodeBundle,

	"reload_cmd":          shared(readCommand),
	"reload_signal":       shared(readSignal),
	"pid_file":            expanded(shared(tomlfile.Entry.String)),
	"verify_cmd":          shared(readGuard),
	"health_cmd":          shared(readGuard),
	"health_timeout":      shared(readHealthTimeout),
	"reload_cmd_timeout":  shared(tomlfile.Entry.Duration),
	"on_reload_failure":   shared(readOnFailure),
	"reload_retries":      shared(readCount),
	"debounce":            shared(tomlfile.Entry.Duration),
	"max_wait":            shared(tomlfile.Entry.Duration),
	"min_reload_interval": shared(tomlfile.Entry.Duration),
}

func decodeDest(s *Resource, e tomlfile.Entry) (err error) {
	if s.Dest, err = e.String(); err != nil || s.Dest == "" {
		return err
	}
	if os.IsPathSeparator(s.Dest[len(s.Dest)-1]) {
		return e.Errorf("dest ends in a slash; name the file to write, not its folder")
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
		err = e.Errorf("health_cmd must pass for %s on end, so health_timeout must be at least that", HealthyFor)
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
