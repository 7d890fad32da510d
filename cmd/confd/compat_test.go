package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// compatCase is a resource and the output that the original confd gave for it.
type compatCase struct {
	Name, Backend, Prefix, Template string
	Keys, Flags                     []string
	Env                             map[string]string
	Values, Output                  *string
}

// differences are the cases in which confd departs from the original on purpose. Nil means that the run fails.
var differences = map[string]*string{
	"lsdir root is empty": new("[svc]"),
	// A missing field, or an empty values file, is an error.
	"json":            nil,
	"dot is nil":      nil,
	"yaml empty file": nil,
	// Values arrive as typed.
	"yaml scalars": new("/a=1;/b=1.50;/c=true;/d=007;/e=1e3;/f=0x1F;/g=0644;/h=1_000;/i=2024-07-06;"),
	"yaml lists":   new("/l/0=x;/l/1=y;/m/0/host=a;/m/1/host=b;"),
}

func TestSameBytesAsTheOriginal(t *testing.T) {
	var file struct {
		DefaultValues string `json:"default_values"`
		Cases         []compatCase
	}
	data, err := os.ReadFile("testdata/compat.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) != 81 {
		t.Fatalf("read %d cases, want 81: %v", len(file.Cases), err)
	}
	for _, c := range file.Cases {
		if c.Values == nil {
			c.Values = &file.DefaultValues
		}
		if ours, differs := differences[c.Name]; differs {
			c.Output = ours
		}
		t.Run(c.Name, c.run)
	}
	// The case "json", after the upgrade step.
	t.Run("json with defaults", compatCase{
		Backend: "file", Keys: []string{"/"}, Values: &file.DefaultValues,
		Template: `{{$d := json (getv "/doc")}}{{$d.port}} {{$d.big}} {{$d.ratio}} {{$d.on}} [{{$d.none | default ""}}] {{$d.tags}} {{$d.in.k}} [{{$d.absent | default ""}}]`,
		Output:   new("8080 12345678901 0.5 true [] [x y] v []"),
	}.run)
}

func (c compatCase) run(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	keys, _ := json.Marshal(c.Keys)
	for name, text := range map[string]string{
		"conf.d/case.toml":    fmt.Sprintf("[template]\nsrc = 'case.tmpl'\ndest = 'out'\nkeys = %s\nprefix = %q\n", keys, c.Prefix),
		"templates/case.tmpl": c.Template,
		"values.yaml":         *c.Values,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("confd", append([]string{"-onetime", "-confdir", dir, "-backend", c.Backend, "-file", "values.yaml"}, c.Flags...)...)
	cmd.Dir, cmd.Env = dir, []string{"GORACE=atexit_sleep_ms=0", "STATE_DIRECTORY=" + filepath.Join(dir, ".state")}
	cmd.Args[0] = cmd.Path
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, _ := cmd.CombinedOutput()
	if said, _ := exec.Command("confd", "validate", "-confdir", dir, "-config-file", os.DevNull).CombinedOutput(); c.Output != nil && bytes.Contains(said, []byte("no field")) {
		t.Errorf("validate misses a field in a template that works:\n%s", said)
	}
	got, readErr := os.ReadFile(filepath.Join(dir, "out"))
	switch code := cmd.ProcessState.ExitCode(); {
	case c.Output == nil && (code != 1 || readErr == nil):
		t.Errorf("exit %d with output %q, want exit 1 and no file\n%s", code, got, log)
	case c.Output != nil && (code != 0 || readErr != nil || string(got) != *c.Output):
		t.Errorf("exit %d with output %q, want %q\n%s", code, got, *c.Output, log)
	}
}
