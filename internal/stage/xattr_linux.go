package stage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const aclName = "system.posix_acl_access"

// copyXattrs gives to the extended attributes of the regular file at from, if there is one.
func copyXattrs(from string, to *os.File, mode fs.FileMode) error {
	if info, err := os.Lstat(from); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	list, err := sized(func(buf []byte) (int, error) { return unix.Llistxattr(from, buf) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	if err != nil {
		return err
	}
	fd := int(to.Fd())
	// An ACL inherited from the folder would let in readers that the old file kept out.
	_ = unix.Fremovexattr(fd, aclName) // there usually is none

	var errs []error
	carry := func(name string) {
		value, err := sized(func(buf []byte) (int, error) { return unix.Lgetxattr(from, name, buf) })
		if err == nil {
			if name == aclName {
				fitACL(value, mode)
			}
			err = unix.Fsetxattr(fd, name, value, 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	for name := range strings.SplitSeq(string(list), "\x00") {
		switch name {
		case "", stampName, "security.capability", "security.ima", "security.evm": // these vouch for the old bytes
		case aclName: // last, since it can take away the right to set the others
		default:
			carry(name)
		}
	}
	if strings.Contains(string(list), aclName+"\x00") {
		carry(aclName)
	}
	return errors.Join(errs...)
}

// sized calls get once for the size and once for the bytes.
func sized(get func([]byte) (int, error)) ([]byte, error) {
	n, err := get(nil)
	if err != nil || n == 0 {
		return nil, err
	}
	buf := make([]byte, n)
	n, err = get(buf)
	return buf[:max(n, 0)], err
}

// fitACL does to an ACL what chmod would. Setting an ACL sets the mode too, and the
// old one may be wider than the new. The layout is that of linux/posix_acl_xattr.h.
func fitACL(acl []byte, mode fs.FileMode) {
	const header, entry = 4, 8
	shifts := map[uint16]int{0x01: 6, 0x10: 3, 0x20: 0} // owner, mask, other
	for at := header; at+entry <= len(acl); at += entry {
		if shift, ok := shifts[binary.LittleEndian.Uint16(acl[at:])]; ok {
			binary.LittleEndian.PutUint16(acl[at+2:], uint16(mode>>shift&7))
		}
	}
}

func setXattr(f *os.File, name string, value []byte) {
	_ = unix.Fsetxattr(int(f.Fd()), name, value, 0) // not every file system has them
}

func getXattr(path, name string) []byte {
	value, _ := sized(func(buf []byte) (int, error) { return unix.Getxattr(path, name, buf) })
	return value
}
