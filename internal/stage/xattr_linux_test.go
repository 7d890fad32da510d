package stage

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestExtendedAttributesCarryOver(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "a")
	must(t, os.WriteFile(dest, nil, 0o644))
	acl := func(mask, other byte) []byte {
		const none = "\xff\xff\xff\xff"
		return []byte("\x02\x00\x00\x00" + "\x01\x00\x06\x00" + none + "\x02\x00\x06\x00\x21\x00\x00\x00" + "\x04\x00\x04\x00" + none +
			"\x10\x00" + string(rune(mask)) + "\x00" + none + "\x20\x00" + string(rune(other)) + "\x00" + none)
	}
	for name, value := range map[string][]byte{"user.note": []byte("kept"), aclName: acl(6, 4)} {
		if err := unix.Setxattr(dest, name, value, 0); err != nil {
			t.Skipf("this file system takes no %s: %v", name, err)
		}
	}
	must(t, staged(t, dest, "new", 0o640).Install())
	for name, want := range map[string][]byte{"user.note": []byte("kept"), aclName: acl(4, 0)} {
		got, err := sized(func(buf []byte) (int, error) { return unix.Getxattr(dest, name, buf) })
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	// The ACL must be narrow before it is set, not only after the chmod.
	wide := acl(6, 4)
	if fitACL(wide, 0o640); !bytes.Equal(wide, acl(4, 0)) {
		t.Errorf("fitACL gave %q", wide)
	}
}
