package preview

import (
	"fmt"
	"io/fs"
	"os/user"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/confd/confd/internal/escape"
	"github.com/confd/confd/resource"
)

// hidden reports whether a terminal would act on r, or hide it.
func hidden(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }

// visible writes what is hidden as an escape, such as \x1b. Tabs stay.
func visible(text string) string {
	return escape.Text(text, func(r rune) bool { return r != '\t' && hidden(r) })
}

// quote writes an odd name as the C string that patch reads, which knows octal escapes but not Go's.
func quote(name string) string {
	if !strings.ContainsFunc(name, hidden) && !strings.ContainsAny(name, ` "`) {
		return name
	}
	var out strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out.Write([]byte{'\\', c})
		case c < ' ' || c > '~':
			fmt.Fprintf(&out, `\%03o`, c)
		default:
			out.WriteByte(c)
		}
	}
	return `"` + out.String() + `"`
}

// mode returns the mode as chmod takes it.
func mode(a resource.Attrs) string {
	bits := uint32(a.Mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if a.Mode&flag != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%04o", bits)
}

// owner returns "user:group", with numbers for those that have no name.
func owner(a resource.Attrs) string {
	name, group := strconv.Itoa(a.UID), strconv.Itoa(a.GID)
	if u, err := user.LookupId(name); err == nil {
		name = u.Username
	}
	if g, err := user.LookupGroupId(group); err == nil {
		group = g.Name
	}
	return name + ":" + group
}
