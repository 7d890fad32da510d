package file

import (
	"os"
	"testing"
)

func TestEmptyFileIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "base.yaml", "a: 1")
	for _, name := range []string{"v.yaml", "v.json", "v.toml", ".v"} {
		for _, text := range []string{"", "\n", " \t\r\n", "\ufeff", "\ufeff\r\n", "\xff\xfe", "\xff\xfe\r\x00\n\x00"} {
			save(t, name, text)
			wantRead(t, open(t, Config{Paths: []string{"base.yaml", name}}), name+": the file is empty")
		}
	}
	for name, text := range map[string]string{"v.yaml": "{}", "v.json": "{}", "v.toml": "# none"} {
		save(t, name, text)
		wantRead(t, open(t, Config{Paths: []string{name}}), "[]")
	}
}

func TestPlaceholders(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "base.yaml", "b: 1")
	write(t, "d/.gitkeep", "")
	wantRead(t, open(t, Config{Paths: []string{"d"}}), "d/.gitkeep: the file is empty")
	wantRead(t, open(t, Config{Paths: []string{"base.yaml", "d"}}), "[{/b 1}]")
	write(t, "d/sub/later.yaml", "")
	wantRead(t, open(t, Config{Paths: []string{"base.yaml", "d"}}), "d/sub/later.yaml: the file is empty")
	wantRead(t, open(t, Config{Paths: []string{"d"}}), "d/sub/later.yaml: the file is empty")

	write(t, "d/v.yaml", "a: 1")
	b := open(t, Config{Paths: []string{"./d/"}})
	wantRead(t, b, "[{/a 1}]")
	save(t, "d/v.yaml", "{}")
	wantRead(t, b, "[]")

	save(t, "d/v.yaml", "a: 2")
	save(t, "d/sub/later.yaml", "c: 3")
	wantRead(t, b, "[{/a 2} {/c 3}]")
	must(t, os.Truncate("d/sub/later.yaml", 0))
	for range 2 {
		wantRead(t, b, "d/sub/later.yaml: the file is empty")
	}
	must(t, os.Remove("d/sub/later.yaml"))
	wantRead(t, b, "[{/a 2}]")
}
