package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemas returns a function that judges TOML by what confd schema prints.
func schemas(t *testing.T) func(kind, text string) error {
	compiled := map[string]*jsonschema.Schema{}
	for _, kind := range []string{"resource", "config"} {
		printed, err := exec.Command("confd", "schema", kind).Output()
		if err != nil {
			t.Fatal(err)
		}
		doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(printed))
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(kind, doc); err != nil {
			t.Fatal(err)
		}
		compiled[kind] = compiler.MustCompile(kind)
	}
	return func(kind, text string) error {
		var table map[string]any
		if _, err := toml.Decode(text, &table); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		asJSON, _ := json.Marshal(table)
		doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		return compiled[kind].Validate(doc)
	}
}

func TestSchemasAcceptEveryExample(t *testing.T) {
	judge, count := schemas(t), 0
	block := regexp.MustCompile("(?s)```toml\n(.*?)```")
	try := func(file, kind, text string) {
		if count++; judge(kind, text) != nil {
			t.Errorf("%s: %v in:\n%s", file, judge(kind, text), text)
		}
	}
	for _, root := range []string{"conf.d-examples", "packaging", "internal/scaffold", "docs", "README.md"} {
		err := filepath.WalkDir("../../"+root, func(file string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(file)
			switch name := filepath.Base(file); {
			case name == "confd.toml":
				try(file, "config", string(data))
			case filepath.Ext(name) == ".toml" && name != "test.toml":
				try(file, "resource", string(data))
			case filepath.Ext(name) == ".md":
				for _, found := range block.FindAllStringSubmatch(string(data), -1) {
					// A page may show only a part of a resource, or a test.toml.
					const head = "[template]\nsrc = 'a'\ndest = 'b'\n"
					switch text := found[1]; {
					case strings.Contains(text, "[template]"):
						for _, one := range strings.Split(text, "[template]")[1:] {
							for _, key := range []string{"src", "dest"} {
								if !strings.Contains(one, "\n"+key+" ") {
									one = "\n" + key + " = 'a'" + one
								}
							}
							try(file, "resource", "[template]"+one)
						}
					case name == "testing.md":
					case judge("config", text) != nil:
						try(file, "resource", head+text)
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if count < 30 {
		t.Errorf("found only %d examples", count)
	}
}

func TestSchemasRefuseSlips(t *testing.T) {
	judge := schemas(t)
	const head = "[template]\nsrc = 'a'\ndest = 'b'\n"
	// Each slip differs from a text that passes in one place.
	for _, c := range [][4]string{
		{"resource", head, "dest", "#"},
		{"resource", head, "template", "templates"},
		{"resource", head + "reload_cmd = 'a'", "reload_", "relaod_"},
		{"resource", head + "keys = ['/a']", "'/a'", "1"},
		{"resource", head + "mode = '0644'", "0644", "rw-r--r--"},
		{"resource", head + "uid = 33", "33", "'www'"},
		{"resource", head + "debounce = '1m30s'", "1m30s", "5 minutes"},
		{"resource", head + "allow_empty = true", "true", "'yes'"},
		{"resource", head + "on_reload_failure = 'rollback'", "rollback", "revert"},
		{"resource", head + "[rollout]\nname = '${A}'\ncanary = 1", "= 1", "= 0"},
		{"resource", head + "[rollout]\nname = 'a'\nmax_unavailable = '5%'", "max_un", "max_"},
		{"resource", head + "[backend]\nbackend = 'etcd'\nnodes = 'a'", "nodes", "nodse"},
		{"config", "interval = 5", "interval", "intervall"},
		{"config", "watch = '${W:-true}'", "${W:-true}", "on"},
		{"config", "log_level = 'warn'", "warn", "loud"},
		{"config", "log_format = '${F}'", "${F}", "xml"},
		{"config", "[[source]]\nbackend = 'etcd'", "[[source]]", "[source]"},
		{"config", "[[source]]\nbackend = 'etcd'", "backend", "name"},
		{"config", "[[source]]\nbackend = 'mine'\nown_option = 1", "mine", "etcd"},
		{"config", "[[source]]\nbackend = 'mine'\nsecret = 'text'", "mine", "etcd"},
	} {
		if err := judge(c[0], c[1]); err != nil {
			t.Errorf("%s: %v", c[1], err)
		}
		if slip := strings.Replace(c[1], c[2], c[3], 1); judge(c[0], slip) == nil {
			t.Errorf("this passes:\n%s", slip)
		}
	}
}
