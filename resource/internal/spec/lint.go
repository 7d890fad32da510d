package spec

import (
	"github.com/confd/confd/template"
)

// Lint adds all that is wrong with s, its commands and its template.
func (s *Resource) Lint(templates *Templates, opts template.Options, p *Problems) {
	for _, err := range s.Errs {
		p.Errorf("%v", err)
	}
	p.Warnings = append(p.Warnings, s.Warnings...)
	if s.ForEach != nil && s.Err == nil {
		if err := s.checkDest(); err != nil {
			p.Errorf("%v", err)
		}
	}
	s.lintCommands(p)
	s.lintTemplate(templates, opts, p)
}

func (s *Resource) lintCommands(p *Problems) {
	if s.Check != nil && !s.Check.Misspelt() && !s.seesStaged() {
		p.Warnf("%s: check_cmd has no {{.src}}, so it checks the old file and not the staged one; pass it {{.src}}, or rename it verify_cmd, which runs after the file is installed", s.At("check_cmd"))
	}
}

func (s *Resource) seesStaged() bool {
	one, _ := s.Check.Command("one")
	two, _ := s.Check.Command("two")
	return one.Line != two.Line
}

func (s *Resource) lintTemplate(templates *Templates, opts template.Options, p *Problems) {
	if s.Src == "" || s.lacksDelimiter() {
		return
	}
	file, source, err := templates.Of(s, false)
	if err != nil {
		p.Errorf("%v", err)
		return
	}
	roots := s.Scope.Keys
	if s.Sets("keys") && len(roots) == 0 && s.Err != nil {
		roots = []string{"/"} // they could not be read, which has been reported
	}
	in := template.Input{Roots: roots, Include: templates.Partial}
	if s.Sets("for_each") {
		in.Data = Item{}
	}
	errs, warnings := template.Check(file, source, s.TemplateOptions(opts), in)
	p.Errors, p.Warnings = append(p.Errors, errs...), append(p.Warnings, warnings...)
}
