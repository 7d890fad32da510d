package spec

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAChildStaysInItsFolder(f *testing.F) {
	for _, name := range []string{"a b;$(x)", "..", ".", "a_.._.._b", "_", "é", "\xff", "x.confd-owed"} {
		f.Add(name)
	}
	var specs []*Resource
	for _, dest := range []string{`{{.Name}}`, `x-{{.Name}}.conf`, `{{.Name}}/conf`, `{{replace .Name "_" "/" -1}}`} {
		specs = append(specs, Parse("f", "f", []byte("[template]\nsrc='t'\nfor_each='/s'\ndest='/out/"+dest+"'"), &Options{}))
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, s := range specs {
			_, dest, err := s.ForEach.DestOf(name)
			if rest, inside := strings.CutPrefix(dest, "/out/"); err == nil && (!inside || strings.Contains("/"+rest, "/.") || strings.Contains(rest, "\n")) {
				t.Errorf("%s gives %q for %q", s.Dest, dest, name)
			}
		}
	})
}

func TestPartialsThatNeverHadAFileAreForgotten(t *testing.T) {
	confdir := t.TempDir()
	templates := OnDisk(confdir)
	if err := errors.Join(os.Mkdir(templates.Dir, 0o755), os.WriteFile(filepath.Join(templates.Dir, "found"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"x", "found", "y"} {
		_, _, _ = templates.Partial(name)
	}
	if files := templates.Reread(confdir, nil).Reread(confdir, nil).files; len(files) != 1 || files[templateName{"found", true}].text == nil {
		t.Errorf("a load reads %v", files)
	}
}

func TestDestIsNotJudgedByAMadeUpName(t *testing.T) {
	for dest, good := range map[string]bool{
		`{{index (split .Name "_") 1}}.json`: true, `{{trimPrefix "x" (regexFind "[0-9]+" .Name)}}.json`: true,
		`{{.Title}}.json`: false, `{{"same"}}.json`: false, `{{getv "/x"}}.json`: false,
	} {
		s := Parse("f", "f", []byte("[template]\nsrc='t'\nfor_each='/s'\ndest='/out/"+dest+"'"), &Options{})
		if (s.Err == nil) != good {
			t.Errorf("%s gives %v", dest, s.Err)
		}
	}
}
