package spec

import (
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/template"
)

// withCertificates returns s, or a copy of it, with the calls of pkiCert that its template has now.
// A template at fault keeps those of the last load, as its last good version goes on running.
func (l *loader) withCertificates(s, last *Resource) *Resource {
	issues := func(src backends.Source) bool { return src.Issues }
	if s.Err != nil || !slices.ContainsFunc(l.opts.Sources, issues) && !slices.ContainsFunc(s.Scope.Sources, issues) {
		return s
	}
	templates := OnDisk(l.opts.Confdir)
	file, source, err := templates.Of(s, false)
	calls, ok := template.CertificateCalls(file, source, s.TemplateOptions(template.Options{}), templates.Partial)
	if (err != nil || !ok) && last != nil {
		calls = last.Certificates
	}
	if slices.Equal(calls, s.Certificates) {
		return s
	}
	changed := *s
	changed.Certificates = calls
	return &changed
}
