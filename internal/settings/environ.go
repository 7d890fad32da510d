package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Environ returns the environment of a plugin: base, with the store's settings and options
// as the only variables that stand for a store's settings.
func (s Store) Environ(base []string) []string {
	l := &loader{Settings: Settings{Store: s}}
	l.table = table(&l.Settings)
	base = withoutServiceLinks(base)
	var env []string
	for _, setting := range l.storeSettings() {
		text := setting.shown()
		switch field := setting.field.(type) {
		case *[]string:
			text = strings.Join(*field, ",")
		case *bool:
			text = map[bool]string{true: "true"}[*field]
		}
		for _, name := range setting.variables() {
			base = slices.DeleteFunc(base, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			if text != "" {
				env = append(env, name+"="+text)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		env = append(env, "CONFD_"+strings.ToUpper(name)+"="+s.Options[name])
	}
	return append(base, env...)
}

// withoutServiceLinks drops what Kubernetes sets for a Service whose name starts with confd,
// such as CONFD_PORT=tcp://10.0.0.1:80, which a plugin would take for its options.
func withoutServiceLinks(environ []string) []string {
	link := regexp.MustCompile(`^(CONFD(?:_\w+)?)_PORT=(?:tcp|udp|sctp)://`)
	kept := slices.Clone(environ)
	for _, entry := range environ {
		if service := link.FindStringSubmatch(entry); service != nil {
			links := regexp.MustCompile(`^` + service[1] + `_(?:PORT|PORT_\d+_(?:TCP|UDP|SCTP)\w*|SERVICE_HOST|SERVICE_PORT\w*)=`)
			kept = slices.DeleteFunc(kept, links.MatchString)
		}
	}
	return kept
}
