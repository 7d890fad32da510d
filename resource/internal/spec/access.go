package spec

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/internal/tomlfile"
)

const defaultMode, secretMode, groupSecretMode = 0o644, 0o600, 0o640

// access is the mode and ownership that a resource asks for. Empty means the default.
type access struct {
	mode         *fs.FileMode
	uid, gid     string
	owner, group string
}

// decodeMode reads octal, quoted or not: 644 means what chmod takes it to mean.
func decodeMode(s *Resource, e tomlfile.Entry) error {
	text, quoted := e.Value().(string)
	if !quoted {
		text = e.Literal()
	}
	if text = strings.ToLower(strings.TrimSpace(text)); text == "" && quoted {
		return nil
	}
	if !strings.HasPrefix(text, "0") {
		text = "0" + text
	}
	bits, err := strconv.ParseUint(text, 0, 12)
	if err != nil || !quoted && e.Literal() == "" {
		return e.Errorf(`mode must be an octal number, such as mode = "0644"`)
	}
	mode := fs.FileMode(bits).Perm()
	if owner := mode >> 6; (mode>>3|mode)&^owner&7 != 0 {
		s.warn(e.Errorf(`mode is octal, and %04o gives others a permission that the owner lacks; for the usual rw-r--r--, write "0644"`, bits))
	}
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	s.access.mode = &mode
	return nil
}

// readID reads uid or gid. As in the original confd, -1 stands for the default.
func readID(e tomlfile.Entry) (string, error) {
	n, err := e.Int()
	if err != nil || n < -1 || int64(n) >= 1<<32-1 {
		return "", e.Errorf(`%s must be a number, such as %[1]s = 33; for a name, use owner or group`, e.Key)
	}
	if n == -1 {
		return "", nil
	}
	return strconv.Itoa(n), nil
}

// readAccount reads owner or group: a name or a number.
func readAccount(e tomlfile.Entry) (string, error) {
	if n, ok := e.Value().(int64); ok {
		return strconv.FormatInt(n, 10), nil
	}
	name, err := e.String()
	return strings.TrimSpace(name), err
}

// HasMode reports whether it names a mode.
func (s *Resource) HasMode() bool { return s.access.mode != nil }

// NamesAccount reports whether its owner or group has to be looked up.
func (s *Resource) NamesAccount() bool { return s.access.owner != "" || s.access.group != "" }

// Attrs returns what dest should have. Names are looked up each time, because an
// account may be made after confd starts.
func (s *Resource) Attrs(dest stage.Dest, secret bool, warn func(error)) stage.Attrs {
	a := s.access
	want := stage.Attrs{Mode: defaultMode, UID: os.Geteuid(), GID: os.Getegid()}
	switch {
	case dest.Exists:
		want = dest.Attrs
	case secret && cmp.Or(a.gid, a.group) != "":
		want.Mode = groupSecretMode
	case secret:
		want.Mode = secretMode
	}
	if a.mode != nil {
		want.Mode = *a.mode
	}
	resolve := func(key, name string, own int, lookup func(string) (string, error)) int {
		if name == "" {
			return own
		}
		id, err := strconv.ParseUint(name, 10, 32)
		if err != nil {
			var found string
			if found, err = lookup(name); err == nil {
				id, err = strconv.ParseUint(found, 10, 32)
			}
		}
		if err != nil {
			warn(fmt.Errorf("%s: %s %q is not known on this machine, so it is not set on %s; create it, or give a number",
				s.At(key), key, name, s.Dest))
			return own
		}
		return int(id)
	}
	want.UID = resolve("owner", cmp.Or(a.uid, a.owner), want.UID, lookupUser)
	want.GID = resolve("group", cmp.Or(a.gid, a.group), want.GID, lookupGroup)
	return want
}

func lookupUser(name string) (string, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return u.Uid, nil
}

func lookupGroup(name string) (string, error) {
	g, err := user.LookupGroup(name)
	if err != nil {
		return "", err
	}
	return g.Gid, nil
}
