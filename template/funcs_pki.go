package template

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	text "text/template"
	"text/template/parse"
)

// CertificateRequest is one call of pkiCert.
type CertificateRequest struct {
	// Path is clean, and has no slash in front.
	Path   string
	Fields map[string]string
}

// String is the same for calls that differ only in the order of their arguments.
func (r CertificateRequest) String() string {
	parts := []string{r.Path}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		parts = append(parts, name+"="+r.Fields[name])
	}
	return fmt.Sprintf("%q", parts)
}

// Certificate answers a CertificateRequest. Each part is in PEM, and ends with a newline.
type Certificate struct {
	Cert, CA string
	CAChain  []string
	// Key is called whenever the template takes the private key.
	Key func() string
}

// pkiResult is what a template gets. Key is a method, so that a file without the key counts as no secret.
type pkiResult struct {
	Cert, CA string
	CAChain  []string
	key      func() string
}

func (r pkiResult) Key() string { return r.key() }

// Data is the result itself. Vault Agent's manual spells the fields as .Data.Cert and so on.
func (r pkiResult) Data() pkiResult { return r }

// String is what the result prints as when no field is taken.
func (r pkiResult) String() string { return r.Cert + r.Key() + r.CA }

func (t *Template) pkiFuncs() text.FuncMap { return text.FuncMap{"pkiCert": t.pkiCert} }

func (t *Template) pkiCert(at string, args ...string) (pkiResult, error) {
	request, err := t.certificateRequest(at, args)
	if err != nil {
		return pkiResult{}, err
	}
	ask := t.run.Certificate
	if ask == nil {
		ask = func(r CertificateRequest) (Certificate, error) { return PlaceholderCertificate(r), nil }
	}
	c, err := ask(request)
	if err != nil {
		cause, fix, _ := strings.Cut(err.Error(), "; ")
		return pkiResult{}, fault{cause, cmp.Or(fix, "confd keeps trying")}
	}
	return pkiResult{c.Cert, c.CA, slices.Clone(c.CAChain), c.Key}, nil
}

// certificateRequest admits only the paths that issue. A part of one may come from the store, and is posted to with confd's token.
func (t *Template) certificateRequest(at string, args []string) (CertificateRequest, error) {
	r := CertificateRequest{Path: strings.TrimPrefix(at, "/"), Fields: map[string]string{}}
	parts := strings.Split(r.Path, "/")
	if path.Clean("/"+r.Path) != "/"+r.Path || len(parts) < 3 || parts[len(parts)-2] != "issue" {
		return r, fault{fmt.Sprintf("%q is not a path that issues certificates", t.mask(at)), `write MOUNT/issue/ROLE, as in "pki/issue/web"`}
	}
	for i, arg := range args {
		name, value, cut := strings.Cut(arg, "=")
		name = strings.TrimSpace(name)
		switch _, given := r.Fields[name]; {
		case !cut || name == "":
			return r, fault{fmt.Sprintf("argument %d is not NAME=VALUE", i+2), `write it as "common_name=web.example.com"`}
		case given:
			return r, fault{fmt.Sprintf("argument %d sets a name for the second time", i+2), "put all of its values in one argument, with commas between them"}
		case name == "format" && value != "pem":
			return r, fault{"the format must be pem", "leave it out, and join .Key, .Cert and .CA in the template"}
		}
		r.Fields[name] = strings.TrimSpace(value)
	}
	return r, nil
}

// PlaceholderCertificate stands in where none may be issued. It is well-formed, so that a check
// can load it, but has long expired. Its first line tells it from that of another request.
func PlaceholderCertificate(r CertificateRequest) Certificate {
	mark := fmt.Sprintf("# confd placeholder, not issued by Vault (request %.4x)\n", sha256.Sum256([]byte(r.String())))
	cert, key := placeholderPair()
	return Certificate{Cert: mark + cert, CA: mark + cert, CAChain: []string{mark + cert}, Key: func() string { return mark + key }}
}

// CertificateCalls returns the calls of pkiCert in a template, and in the partials that it names, as sorted
// text that does not depend on spacing or on the order of arguments. Ok is false if one of them is at fault.
func CertificateCalls(file string, source []byte, opts Options, include func(string) (string, []byte, error)) (calls []string, ok bool) {
	if !strings.Contains(string(source), "pkiCert") && !strings.Contains(string(source), "include") {
		return nil, true
	}
	c := runChecks(file, source, opts, Input{Roots: []string{"/"}, Include: include}, nil)
	for _, t := range c.loaded {
		for cmd := range nodes[*parse.CommandNode](t) {
			if callee(cmd) != "pkiCert" {
				continue
			}
			var args []string
			for _, arg := range cmd.Args[1:] {
				args = append(args, arg.String())
			}
			calls = append(calls, strings.Join(slices.Sorted(slices.Values(args)), " "))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(calls))), len(c.errs) == 0
}
