package template

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestPKICertRefusesWhatIsNoRequest(t *testing.T) {
	for call, want := range map[string]string{
		`"sys/seal"`:                          "is not a path that issues certificates",
		`(print "pki/issue/" (getv "/role"))`: `"pki/issue/***" is not a path`,
		`"pki/issue/"`:                        "is not a path",
		`"pki/issue/web" "web.example.com"`:   "argument 2 is not NAME=VALUE",
		`"pki/issue/web" "a=1" "a=2"`:         "argument 3 sets a name for the second time",
		`"pki/issue/web" "format=der"`:        "the format must be pem",
	} {
		in := input("/role", "../../sys/issue/hunter2")
		in.Certificate = func(CertificateRequest) (Certificate, error) { return Certificate{}, errors.New("asked") }
		if _, err := compile(t, "{{pkiCert "+call+"}}").Render(t.Context(), in); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", call, err, want)
		}
	}
}

func TestThePlaceholderIsAMarkedPair(t *testing.T) {
	render := func(args string) []byte {
		out, err := compile(t, `{{with pkiCert "/pki/issue/web" `+args+`}}{{.Cert}}{{.Key}}{{end}}`).Render(t.Context(), Input{})
		check(t, err)
		return out
	}
	pair := render(`"a=1" "b=2"`)
	_, err := tls.X509KeyPair(pair, pair)
	check(t, err)
	if !strings.HasPrefix(string(pair), "# confd placeholder") || !slices.Equal(pair, render(`"b=2" "a=1"`)) || slices.Equal(pair, render(`"a=1"`)) {
		t.Errorf("the placeholder is\n%s", pair)
	}
}

func TestCertificateCalls(t *testing.T) {
	partial := withPartials(Input{}, "p", `{{ pkiCert  "pki/issue/web" "b=2" "a=1" }}`).Include
	direct, ok := CertificateCalls("t", []byte(`{{with pkiCert "pki/issue/web" "a=1" "b=2"}}{{.Key}}{{end}}`), Options{}, partial)
	included, _ := CertificateCalls("t", []byte(`{{include "p"}}`), Options{}, partial)
	if !ok || len(direct) != 1 || !slices.Equal(direct, included) {
		t.Errorf("the calls are %q and %q", direct, included)
	}
	if _, ok := CertificateCalls("t", []byte(`{{with pkiCert`), Options{}, partial); ok {
		t.Error("a broken template counts as read")
	}
}
