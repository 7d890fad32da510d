package template

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGetenvFile(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{"lf": "a\nb\n\n", "crlf": "\ufeffa \r\n", "end": "\n", "zero": "", "big": ""} {
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	check(t, os.Truncate(filepath.Join(folder, "big"), maxVariableFile+1))
	t.Chdir(folder)
	tmpl := compile(t, `{{getenvFile "SHOP_PW" "default"}}`)
	for _, c := range []struct{ value, file, want, fault string }{
		{want: "default"},
		{value: "hunter", want: "hunter"},
		{file: "lf", want: "a\nb"},
		{file: "crlf", want: "a "},
		{file: "end"},
		{value: "hunter", file: "lf", fault: "SHOP_PW and SHOP_PW_FILE are both set"},
		{file: "hunter", fault: "SHOP_PW_FILE names cannot be read"},
		{file: ".", fault: "not a regular file"},
		{file: "zero", fault: "0 bytes"},
		{file: "big", fault: "16 MiB"},
	} {
		t.Setenv("SHOP_PW", c.value)
		t.Setenv("SHOP_PW_FILE", c.file)
		told := false
		got, err := tmpl.Render(t.Context(), Input{Env: func() { told = true }})
		text := fmt.Sprint(err)
		if string(got) != c.want || (err == nil) != (c.fault == "") || !strings.Contains(text, c.fault) || strings.Contains(text, "hunter") {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
		if !told || !tmpl.ReadsFiles() {
			t.Error("it does not count as reading the environment and files")
		}
	}
}
