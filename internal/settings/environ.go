package settings

import (
	"maps"
	"slices"
	"strings"
)

// Environ returns the environment of a plugin: base, with the store's settings and options
// as the only variables that stand for a store's settings.
func (s Store) Environ(base []string) []string {
	l := &loader{Settings: Settings{Store: s}}
	l.table = table(&l.Settings)
	base = slices.Clone(base)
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
