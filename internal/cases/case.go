// Package cases is confd test: it renders the confdir with the values of each case, and compares the files.
package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
	"github.com/confd/confd/template"
)

const valuesFile, settingsFile, expectedDir = "values.yaml", "test.toml", "expected"

// testCase is one folder under tests.
type testCase struct {
	dir     string
	machine template.Machine
	prefix  string
	// resources limits it to those, unless it is empty.
	resources []string
	// errors and checkErrors are texts that its failures must have.
	errors, checkErrors []string
}

// find returns the names of the cases under root: all, or those that are asked for by name or by path.
func find(root string, asked []string) ([]string, error) {
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(root, entry.Name())); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("there is no test in %s; write %s, and run confd test -update", root, filepath.Join(root, "NAME", valuesFile))
	}
	if len(asked) == 0 {
		return names, nil
	}
	var found []string
	for _, word := range asked {
		name := filepath.Base(word)
		if found = append(found, name); slices.Contains(names, name) {
			continue
		}
		if near := suggest.Nearest(name, names); near != "" {
			return nil, fmt.Errorf("there is no test %q in %s; did you mean %q?", name, root, near)
		}
		return nil, fmt.Errorf("there is no test %q in %s; confd test with no name runs all tests", name, root)
	}
	return found, nil
}

func load(dir string) (*testCase, error) {
	c := &testCase{dir: dir, machine: template.Machine{
		Now: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), Hostname: "test-host",
		Env: map[string]string{}, Hosts: map[string][]net.IP{}, Services: map[string][]net.SRV{}, Interfaces: map[string][]net.IP{},
	}}
	if _, err := os.Stat(filepath.Join(dir, valuesFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; write the keys there, or {} for none", dir, valuesFile)
	}
	file := filepath.Join(dir, settingsFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	table, err := tomlfile.Parse(file, data)
	if err != nil {
		return nil, err
	}
	decoders := c.decoders()
	for _, e := range table.Entries() {
		decode, known := decoders[e.Name()]
		if names := slices.Sorted(maps.Keys(decoders)); !known {
			if near := suggest.Nearest(e.Name(), names); near != "" {
				return nil, e.Errorf("%q is unknown; did you mean %q?", e.Key, near)
			}
			return nil, e.Errorf("%q is unknown; the keys are %s", e.Key, strings.Join(names, ", "))
		}
		if err := decode(e); err != nil {
			return nil, err
		}
	}
	return c, nil
}

type decoder func(tomlfile.Entry) error

func into[T any](field *T, read func(tomlfile.Entry) (T, error)) decoder {
	return func(e tomlfile.Entry) (err error) {
		*field, err = read(e)
		return err
	}
}

func (c *testCase) decoders() map[string]decoder {
	m := &c.machine
	return map[string]decoder{
		"prefix":      into(&c.prefix, tomlfile.Entry.String),
		"resources":   into(&c.resources, tomlfile.Entry.Strings),
		"error":       into(&c.errors, readTexts),
		"check_error": into(&c.checkErrors, readTexts),
		"time":        into(&m.Now, readTime),
		"hostname":    into(&m.Hostname, tomlfile.Entry.String),
		"files":       into(&m.Files, tomlfile.Entry.Strings),
		"env": c.each(func(e tomlfile.Entry) (err error) {
			switch e.Value().(type) {
			case int64:
				m.Env[e.Key] = e.Literal()
			case bool:
				m.Env[e.Key] = fmt.Sprint(e.Value())
			default:
				m.Env[e.Key], err = e.String()
			}
			return err
		}),
		"interfaces": c.each(func(e tomlfile.Entry) (err error) {
			m.Interfaces[e.Key], err = readList(e, parseIP, `addresses such as "10.0.0.1"`)
			return err
		}),
		"dns": c.each(func(e tomlfile.Entry) (err error) {
			if name := template.DNSName(e.Key); strings.HasPrefix(name, "_") {
				m.Services[name], err = readList(e, parseSRV, `records such as "10 5 8080 a.example.com", with priority, weight, port and target`)
			} else if m.Hosts[name], err = readList(e, parseIP, `addresses such as "10.0.0.1"`); err != nil {
				// lookupSRV "" "" NAME takes any name, as Consul's DNS has them.
				if records, srvErr := readList(e, parseSRV, ""); srvErr == nil {
					m.Services[name], err = records, nil
					delete(m.Hosts, name)
				}
			} else if len(m.Hosts[name]) == 0 {
				m.Services[name] = nil
			}
			return err
		}),
	}
}

// each decodes the entries of a table. It refuses the two slips that TOML makes easy, which would otherwise set nothing.
func (c *testCase) each(decode decoder) decoder {
	return func(header tomlfile.Entry) error {
		table, err := header.Table()
		if err != nil {
			return err
		}
		for _, e := range table.Entries() {
			if _, err := e.Table(); err == nil {
				return e.Errorf(`a name with dots needs quotes; write it as in "db.example.com" = ["10.0.0.1"]`)
			}
			if c.decoders()[e.Key] != nil {
				return e.Errorf("%s is below [%s], and so belongs to it; move it above the first [table] line", e.Key, header.Key)
			}
			if err := decode(e); err != nil {
				return err
			}
		}
		return nil
	}
}

func readTexts(e tomlfile.Entry) ([]string, error) {
	texts, err := e.Strings()
	if err == nil && (len(texts) == 0 || slices.Contains(texts, "")) {
		err = e.Errorf("%s is empty, so any error would pass; set it to part of the expected message", e.Key)
	}
	return texts, err
}

func readTime(e tomlfile.Entry) (time.Time, error) {
	text, _ := e.Value().(string)
	if t, isTime := e.Value().(time.Time); isTime && strings.HasSuffix(t.Location().String(), "-local") {
		text = t.Format(time.DateTime) // it has no zone, and the decoder has given it this machine's
	} else if isTime {
		return t, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, e.Errorf("time is not a date; write it as in time = 2030-01-31T12:00:00Z")
}

func readList[T any](e tomlfile.Entry, parse func(string) (T, bool), form string) (items []T, err error) {
	texts, err := e.Strings()
	for _, text := range texts {
		item, ok := parse(strings.TrimSpace(text))
		if !ok {
			return nil, e.Errorf("%s must be a list of %s", e.Key, form)
		}
		items = append(items, item)
	}
	return items, err
}

func parseIP(text string) (net.IP, bool) {
	ip := net.ParseIP(text)
	return ip, ip != nil
}

func parseSRV(text string) (record net.SRV, ok bool) {
	fields := strings.Fields(text)
	if len(fields) != 4 {
		return record, false
	}
	for i, field := range []*uint16{&record.Priority, &record.Weight, &record.Port} {
		n, err := strconv.ParseUint(fields[i], 10, 16)
		if *field = uint16(n); err != nil {
			return record, false
		}
	}
	record.Target = strings.TrimSuffix(fields[3], ".") + "."
	return record, true
}
