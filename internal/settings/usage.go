package settings

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"
)

const usageHead = `Usage: confd [flags] [-- PROGRAM ARGS...]
       confd COMMAND [flags]

Keeps config files in sync with a key-value store: renders templates, checks the
result, installs it and reloads the service. Without -onetime or -watch it polls.
PROGRAM starts after the first render. With -onetime it replaces confd, and the
other modes supervise it.

Commands:
`

const usageTail = `
A flag such as -log-level is also the variable CONFD_LOG_LEVEL and the key
log_level in the config file. Flags override variables, which override the file.
-onetime, -watch, -prefix and -version have no variable. A duration is written
as 90s, 5m or whole seconds. Turn a boolean flag off as in -watch=false.
The config file may hold ${VAR} and ${VAR:-default}. "confd etcd" is short for
"confd -backend etcd", and -n for -node.

Examples:
  Render once from environment variables:
    confd -onetime -backend env
  See what a values file would change:
    confd diff -backend file -file values.yaml -confdir ./confd
  Wait for etcd, render, and exec nginx:
    confd -onetime -wait 60s -node etcd:2379 -- nginx -g 'daemon off;'
  Follow etcd, and reload on each change:
    confd -watch -backend etcdv3 -node 127.0.0.1:2379
`

// Usage writes the help of a command or, with none, of confd.
func Usage(w io.Writer, command string) {
	var text strings.Builder
	for _, c := range Commands() {
		if c.Name == command {
			c.usage(w)
			return
		}
		fmt.Fprintf(&text, "  %-27s %s\n", c.Name+" "+c.arg, c.Help)
	}
	initial := defaults()
	for _, s := range table(&initial) {
		if s.topic != "" {
			fmt.Fprintf(&text, "\n%s:\n", s.topic)
		}
		s.usage(&text)
	}
	fmt.Fprint(w, usageHead, text.String(), usageTail)
}

func (c Command) usage(w io.Writer) {
	fmt.Fprintf(w, "Usage: confd %s [flags]\n\n%s%s.\n%s\n", strings.TrimSpace(c.Name+" "+c.arg), strings.ToUpper(c.Help[:1]), c.Help[1:], c.about)
	if len(c.flags) == 0 {
		return
	}
	fmt.Fprint(w, "\nMain flags (confd help lists all):\n")
	initial := defaults()
	for _, s := range table(&initial) {
		if slices.Contains(c.flags, s.flag) {
			s.usage(w)
		}
	}
}

func (s setting) usage(w io.Writer) {
	help := s.help
	if value := s.shown(); value != "" && value != "0s" {
		help += " (default " + value + ")"
	}
	fmt.Fprintf(w, "  -%-28s %s\n", s.flag+" "+s.arg, help)
}

// shown returns the field's value for the help, or "" for an empty list or a switch.
func (s setting) shown() string {
	switch field := s.field.(type) {
	case *string:
		return *field
	case choice:
		return *field.value
	case *slog.Level:
		return strings.ToLower(field.String())
	case *time.Duration:
		return fmt.Sprintf("%gs", field.Seconds())
	case *interval:
		return fmt.Sprintf("%gs", time.Duration(*field).Seconds())
	}
	return ""
}

// Flag describes a flag to a shell's completion.
type Flag struct {
	// Arg names the value, such as FILE or DIR. A switch has none.
	Name, Arg, Help string
	// Words are the usual values, if they are few.
	Words []string
}

// Flags returns every flag, in the order of the help.
func Flags() (flags []Flag) {
	for _, s := range table(&Settings{}) {
		flags = append(flags, Flag{s.flag, s.arg, s.help, s.words()})
	}
	return flags
}

// words returns the usual values, if they are few.
func (s setting) words() []string {
	if c, ok := s.field.(choice); ok {
		return c.words
	}
	return map[string][]string{
		"backend":   Backends(),
		"log-level": {"debug", "info", "warning", "error", "fatal"},
		"scheme":    {"http", "https"},
	}[s.flag]
}
