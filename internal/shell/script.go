package shell

import (
	"regexp"
	"runtime"
	"strings"
	"text/template"
)

const (
	// These variables carry a path that would be shell syntax if it stood in the line.
	srcVariable  = "CONFD_STAGED_FILE"
	destVariable = "CONFD_INSTALLED_FILE"
	placeholder  = "@@confd-src@@"
)

// Script is a command line in which {{.src}} stands for a file.
type Script struct {
	tmpl *template.Template
}

// Parse compiles a line, and tries it so that mistakes show at once.
func Parse(name, line string) (*Script, error) {
	tmpl, err := template.New(name).Parse(line)
	if err != nil {
		return nil, err
	}
	s := &Script{tmpl}
	_, err = s.expand(placeholder)
	return s, err
}

// Misspelt reports whether the line names something other than .src, which gives no value.
func (s *Script) Misspelt() bool {
	line, _ := s.expand(placeholder)
	return strings.Contains(line, "<no value>")
}

// Command returns the command for the file src. Whatever the path holds, the
// shell sees it as text, be {{.src}} bare or in either kind of quotes.
func (s *Script) Command(src string) (Command, error) {
	if !strings.ContainsFunc(src, special) {
		line, err := s.expand(src)
		return Command{Line: line}, err
	}
	line, err := s.expand(placeholder)
	return withPath(line, srcVariable, src), err
}

var destField = regexp.MustCompile(`\{\{(?:-\s)?\s*\.(?:src|dest)\s*(?:\s-)?\}\}`)

// NamesDest reports whether a line that is no template has {{.dest}} or {{.src}}.
func NamesDest(line string) bool { return destField.MatchString(line) }

// WithDest returns the line with dest in place of those two, as text. Other braces stay as they are.
func WithDest(line, dest string) Command {
	if !strings.ContainsFunc(dest, special) {
		return Command{Line: destField.ReplaceAllLiteralString(line, dest)}
	}
	return withPath(destField.ReplaceAllLiteralString(line, placeholder), destVariable, dest)
}

// withPath has a variable carry path to each placeholder in line.
func withPath(line, name, path string) Command {
	if !strings.Contains(line, placeholder) {
		return Command{Line: line}
	}
	refer := referPOSIX
	if runtime.GOOS == "windows" {
		refer = referCmd
	}
	return Command{Line: refer(line, name), Env: []string{name + "=" + path}}
}

func (s *Script) expand(src string) (string, error) {
	var line strings.Builder
	err := s.tmpl.Execute(&line, map[string]string{"src": src})
	return line.String(), err
}

func special(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("/._-+:@", r)
	return !plain
}

// referPOSIX replaces each placeholder with the variable, quoted to suit where it stands.
func referPOSIX(line, name string) string {
	variable := "${" + name + "}"
	var out strings.Builder
	closers := []byte{0} // what ends each open quote or substitution, innermost last
	for i := 0; i < len(line); i++ {
		c, rest, inside := line[i], line[i:], closers[len(closers)-1]
		switch {
		case strings.HasPrefix(rest, placeholder):
			switch inside {
			case '"':
				out.WriteString(variable)
			case '\'':
				out.WriteString(`'"` + variable + `"'`)
			default:
				out.WriteString(`"` + variable + `"`)
			}
			i += len(placeholder) - 1
			continue
		case c == inside && len(closers) > 1:
			closers = closers[:len(closers)-1]
		case inside == '\'' || inside == '\n':
		case c == '\\' && len(rest) > 1:
			if i++; strings.HasPrefix(line[i:], placeholder) {
				i--
				continue // it would escape the path's first letter, which needs none
			}
			out.WriteByte(c)
		case strings.HasPrefix(rest, "$("):
			closers = append(closers, ')')
			out.WriteByte(c)
			i++
		case c == '`' || c == '"':
			closers = append(closers, c)
		case inside == '"':
		case c == '\'':
			closers = append(closers, c)
		case c == '(':
			closers = append(closers, ')')
		case c == '#' && (i == 0 || strings.IndexByte(" \t\n;", line[i-1]) >= 0):
			closers = append(closers, '\n')
		}
		out.WriteByte(line[i])
	}
	return out.String()
}

// referCmd is referPOSIX for Windows, which has one kind of quotes.
func referCmd(line, name string) string {
	for {
		before, after, found := strings.Cut(line, placeholder)
		if !found {
			return line
		}
		variable := "%" + name + "%"
		if strings.Count(before, `"`)%2 == 0 {
			variable = `"` + variable + `"`
		}
		line = before + variable + after
	}
}
