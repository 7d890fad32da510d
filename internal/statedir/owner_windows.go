package statedir

import "os"

// Owner knows no user: on Windows, the folder's access list decides.
func Owner(string) (uid, gid int, ok bool) { return 0, 0, false }

// BecomeOwner has nothing to do, since new files take the folder's access list.
func BecomeOwner(string) error { return nil }

// isPrivate relies on each user having a temporary folder of their own.
func isPrivate(dir string, _ int) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir()
}

func writable(string) bool { return true }
