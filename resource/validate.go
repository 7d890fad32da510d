package resource

import (
	"path/filepath"
	"slices"

	"github.com/confd/confd/template"
)

// Validate returns all that is wrong with the confdir, each as "file:line: cause; fix".
// It reads no store, writes nothing and runs no command.
func Validate(opts Options) (errs, warnings []string) {
	opts.Strict = false // the caller weighs the warnings
	var p problems
	specs := loadSpecs(&opts, nil, &p)
	if len(specs) == 0 {
		return slices.Concat(p.errors, p.warnings), nil
	}
	newPlan(specs, opts.Pacing, &p)
	p.errors = append(p.errors, p.clashes...)
	p.warnings = slices.DeleteFunc(p.warnings, func(w string) bool { return slices.Contains(p.clashes, w) })
	for _, s := range specs {
		for _, err := range s.errs {
			p.errorf("%v", err)
		}
		p.warnings = append(p.warnings, s.warnings...)
		s.lintCommands(&p)
		s.lintTemplate(&opts, &p)
	}
	return distinct(p.errors), distinct(p.warnings)
}

func distinct(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

func (s *spec) lintCommands(p *problems) {
	if s.check != nil && !s.check.Misspelt() && !s.seesStaged() {
		p.warnf("%s: check_cmd has no {{.src}}, so it judges the old file and not the staged one; pass it {{.src}}, or rename it verify_cmd, which runs after the swap", s.at("check_cmd"))
	}
}

func (s *spec) seesStaged() bool {
	one, _ := s.check.Command("one")
	two, _ := s.check.Command("two")
	return one.Line != two.Line
}

func (s *spec) lintTemplate(opts *Options, p *problems) {
	if s.src == "" {
		return
	}
	file := filepath.Join(opts.templates(), s.src)
	source, err := readInput(file)
	if err != nil {
		p.errorf("%v", s.unreadable(opts.templates(), err))
		return
	}
	roots := s.scope.Keys
	if _, given := s.entries["keys"]; given && len(roots) == 0 && s.err != nil {
		roots = []string{"/"} // they could not be read, which has been reported
	}
	errs, warnings := template.Check(file, source, opts.Template, template.Input{Roots: roots, Include: includeFrom(opts.templates())})
	p.errors, p.warnings = append(p.errors, errs...), append(p.warnings, warnings...)
}
