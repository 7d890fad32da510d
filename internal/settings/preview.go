package settings

import (
	"path"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// settleOverlay reads -set and -unset. No message repeats one, since it may hold a password.
func (l *loader) settleOverlay() error {
	if len(l.set)+len(l.unset) == 0 {
		return nil
	}
	l.Overlay = &backends.Overlay{}
	for _, word := range l.set {
		key, value, cut := strings.Cut(word, "=")
		if key = path.Join("/", strings.TrimSpace(key)); !cut || key == "/" {
			return usagef("-set needs a key and a value; write it as in -set /app/port=80")
		}
		l.Overlay.Set = append(l.Overlay.Set, memkv.Pair{Key: key, Value: value})
	}
	for _, key := range l.unset {
		if key = strings.TrimSpace(key); key == "" {
			return usagef("-unset needs a key; write it as in -unset /app/port")
		}
		l.Overlay.Unset = append(l.Overlay.Unset, path.Join("/", key))
	}
	return nil
}

// settleInit takes the folder from the command's word, or else from -confdir.
func (l *loader) settleInit() error {
	switch given := l.from["confdir"] == fromFlag; {
	case len(l.Args) > 0 && given:
		return usagef("confd init is given two directories; remove -confdir")
	case len(l.Args) > 0:
		l.InitDir = l.Args[0]
	case given:
		l.InitDir = l.Confdir
	}
	return nil
}

// settleRender wants a name, unless -out has all resources written.
func (l *loader) settleRender() error {
	switch {
	case l.from["out"] == fromFlag && l.Out == "":
		return usagef("-out needs a directory; write it as in -out preview")
	case l.Out == "" && (len(l.Args) == 0 || l.Args[0] == ""):
		return usagef("confd render needs a resource's name, a template file, or - for standard input; write confd render NAME, or confd render -out DIR for all resources")
	}
	return nil
}
