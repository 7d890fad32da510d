package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/internal/logging"
	"github.com/confd/confd/resource"
)

// place matches the "file:line: " or "file:line:column: " that a problem starts with.
var place = regexp.MustCompile(`^(.+?):(\d+)(:\d+)?(: |, )`)

// problem is a line of validate's report.
type problem struct {
	file string
	line int
	text string
}

func newProblem(text string, warning bool) problem {
	if rest, ok := strings.CutPrefix(text, "Ignoring "); ok && place.MatchString(rest) {
		text = rest
	}
	m := place.FindStringSubmatch(text)
	if m == nil {
		m = make([]string, place.NumSubexp()+1)
	}
	// Of several places the first leads, so that an editor can jump to it.
	lead, rest := strings.TrimSuffix(m[0], ", "), text[len(m[0]):]
	if lead != m[0] {
		lead, rest = lead+": ", "with "+rest
	}
	if warning {
		lead += "warning: "
	}
	line, _ := strconv.Atoi(m[2])
	return problem{m[1], line, lead + rest}
}

// validate is the command of that name. It is given what was wrong with the settings.
func (a *app) validate(settingsErr error, warnings []string) int {
	var errs []string
	if joined, ok := settingsErr.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			errs = append(errs, err.Error())
		}
	} else if settingsErr != nil {
		errs = append(errs, settingsErr.Error())
	}
	opts, err := a.options(a.Settings, resource.Options{})
	if err != nil {
		errs = append(errs, err.Error())
	}
	moreErrs, moreWarnings := resource.Validate(opts)
	errs, warnings = append(errs, moreErrs...), append(warnings, moreWarnings...)

	var problems []problem
	for i, text := range slices.Concat(errs, warnings) {
		problems = append(problems, newProblem(text, i >= len(errs)))
	}
	slices.SortFunc(problems, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.file, b.file), a.line-b.line, strings.Compare(a.text, b.text))
	})
	for _, p := range problems {
		fmt.Println(logging.Escape(p.text))
	}
	fmt.Printf("%s: %s, %s\n", logging.Escape(a.Confdir), count(len(errs), "error"), count(len(warnings), "warning"))
	if len(errs) > 0 || a.Strict && len(warnings) > 0 {
		return exitFailure
	}
	return 0
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
