package file

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readNamed(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	write(t, path, text)
	return strings.TrimPrefix(read(t.Context(), open(t, Config{Paths: []string{path}})), path)
}

func TestDotenvValues(t *testing.T) {
	t.Setenv("T_SAME", "same")
	for typed, want := range map[string]string{
		``: ``, `v`: `v`, ` two words `: `two words`, `NO`: `NO`, `a=b:c`: `a=b:c`,
		`v # note`: `v`, `v#1`: `v#1`, `"v # 1" # note`: `v # 1`, `a\tb`: `a\tb`,
		`"a\tb\n\\n\"\q"`: "a\tb\n\\n\"\\q", `'a\tb\'c'`: `a\tb'c`, `"\0101"`: `A`, `"a\\"`: `a\`,
		"'one\ntwo'": "one\ntwo", `'$T_A ${T_A}'`: `$T_A ${T_A}`, `{"a": 1}`: `{"a": 1}`,
		`$T_A/${T_A}x`: `1/1x`, `"$T_A"`: `1`, `$$T_A`: `$T_A`, `"\$T_A"`: `$T_A`, `5$ $1 $`: `5$ $1 $`,
		`${T_NO:-d}${T_NO-d}`: `dd`, `${T_E:-d}|${T_E-d}`: `d|`, `${T_A:-$T_NO}`: `1`, `${T_NO:-${T_E:-$T_A}}x`: `1x`,
		`${T_A:+y}|${T_E:+y}|${T_E+y}|${T_NO+y}`: `y||y|`, `${T_A:?no}${T_E?no}`: `1`, `${T_NO:-{"a": 1}}`: `{"a": 1}`,
		`$T_SAME`: `same`,
	} {
		text := "# note\nT_A=1\n\n  export T_E =\nT_SAME: same\nZ=" + typed
		want = "[{/t/a 1} {/t/e } {/t/same same} {/z " + want + "}]"
		for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r"), "\ufeff" + strings.ReplaceAll(text+"\n", "\n", "\r\n")} {
			if got := readNamed(t, ".env", text); got != want {
				t.Errorf("%q\n got %q\nwant %q", text, got, want)
			}
		}
	}
}

func TestDotenvFaults(t *testing.T) {
	t.Setenv("hunter_set", "outer")
	for typed, want := range map[string]error{
		`P=a$hunter`: errUnset, `P="${hunter}"`: errUnset, `P=${hunter:?hunter}`: errRequired,
		`P=$hunter_set`: errBorrowed, `P=${hunter_set:-d}`: errBorrowed, `hunter_set`: errBorrowed,
		`P=${hunter`: errBraces, `P=${hunter:-x`: errBraces, `P=${hunter/a/b}`: errBraces,
		`P="hunter`: errUnclosed, `P='hunter\'`: errUnclosed, `P="a"hunter`: errAfter,
		`hunter two=1`: errNoName, `hunter/+=`: errNoName, `=hunter`: errNoName, `  name: hunter`: errNested,
		"P=" + strings.Repeat("${N:-", 101): errDeep,
	} {
		if got := readNamed(t, ".env", "A='1\n2'\napp:\n"+typed+"\n"); got != ":4: "+want.Error() {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if got := readNamed(t, ".env", "T_A=x\n"+strings.Repeat("T_A=$T_A$T_A\n", 60)); !strings.HasSuffix(got, errExpanded.Error()) {
		t.Errorf("doubling gave %.100q", got)
	}
	if got := readNamed(t, ".env", ""); !strings.Contains(got, "write a comment in it") {
		t.Errorf("an empty file gave %q", got)
	}
}

func TestDotenvNames(t *testing.T) {
	for name, want := range map[string]string{
		".env": "/a/b", "x.env": "/a/b", "X.ENV": "/a/b", ".env.local": "/a/b",
		".env.yaml": "/A_B", "x.env.yml": "/A_B", "env": "/A_B", ".envrc": "/A_B",
	} {
		if got := readNamed(t, name, "A_B: 1\n"); got != "[{"+want+" 1}]" {
			t.Errorf("%s gave %s, want the key %s", name, got, want)
		}
	}
}

func TestSampleBesideDotenvIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{".env": "PORT=80", ".env.example": "PORT=changeme"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	b, err := New(Config{Paths: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	if state, err := b.Read(t.Context(), []string{"/"}); err != nil || len(state.Pairs) != 1 || state.Pairs[0].Value != "80" {
		t.Fatalf("got %v, %v", state.Pairs, err)
	}
}
