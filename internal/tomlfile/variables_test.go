package tomlfile

import (
	"fmt"
	"strings"
	"testing"
)

func lookup(name string) (string, bool) {
	value, set := map[string]string{"A": "a", "EMPTY": "", "RAW": "${A}}", "low": "l", "S": "\x00secret"}[name]
	return value, set
}

func TestBothForms(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "x${A}y${low}": "xayl", "${EMPTY}": "", "${EMPTY:-d}": "d", "${NO:-}": "", "${A:-${NO}}": "a",
		"${NO:-<${EMPTY:-${A}}>}}": "<a>}", "$A $ $$ é\xff}": "$A $ $$ é\xff}", "$${A}": "${A}", "$$${A}": "$${A}",
		"${RAW}": "${A}}", "${NO:-${RAW}}": "${A}}", "${NO:-http://h:1/$x}": "http://h:1/$x",
	} {
		for _, expand := range []func(string, func(string) (string, bool)) (string, error){expandText, expandSecret} {
			if got, err := expand(text, lookup); got != want || err != nil {
				t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestMalformedIsAnErrorExceptInASecret(t *testing.T) {
	for text, want := range map[string]string{
		"x${": "not closed", "${A": "not closed", "${A/b": "not closed", "${A:-x": "not closed", "${}": "not followed by a variable name", "${1}": "not followed by a variable name",
		"${A-x}": "write ${A} or ${A:-default}", "${A:?x}": "does not expand", "${A:-${B-x}}": "${B...}",
		strings.Repeat("${A:-", 5000) + "${}": "limit of 100",
	} {
		if _, err := expandText(text, lookup); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
		if got, err := expandSecret(text, lookup); got != text || err != nil {
			t.Errorf("%.20q as a secret: got %.20q, %v", text, got, err)
		}
	}
	if got, _ := expandSecret("a$${b", lookup); got != "a$${b" {
		t.Errorf("an escape of nothing became %q", got)
	}
}

func TestUnsetVariable(t *testing.T) {
	if _, err := expandText("${EMPTY:-${hunter2}}", lookup); !strings.Contains(fmt.Sprint(err), "variable hunter2 is not set") {
		t.Errorf("got %v", err)
	}
	if _, err := expandSecret("x${hunter2}", lookup); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error without the name", err)
	}
	if _, err := expandSecret("${DB_PASSWORD}", lookup); !strings.Contains(fmt.Sprint(err), "DB_PASSWORD") {
		t.Errorf("got %v, want the name", err)
	}
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"${S}${NO}", "${A:-${S}}$${", "${NO:-${S}", "$$${x-}", "${\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := expandText(strings.ReplaceAll(text, "${", "$${"), lookup); got != text || err != nil {
			t.Errorf("escaped, it gave %q, %v", got, err)
		}
		plain, err := expandText(text, lookup)
		secret, secretErr := expandSecret(text, lookup)
		if strings.Contains(fmt.Sprint(err, secretErr), "\x00") {
			t.Errorf("a value is in %q or %q", err, secretErr)
		}
		if err == nil && !strings.Contains(text, "$${") && (secret != plain || secretErr != nil) {
			t.Errorf("got %q, but as a secret %q, %v", plain, secret, secretErr)
		}
		if !strings.Contains(text, "}") && secret != text {
			t.Errorf("a secret without a variable became %q, %v", secret, secretErr)
		}
	})
}
