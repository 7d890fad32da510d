package statedir

import (
	"fmt"
	"os"
	"path/filepath"
)

// Socket is where a daemon may listen, and the user that it must then run as.
type Socket struct {
	Path string
	UID  int
}

// SocketIn returns the path of the socket of the daemon that has locked the folder.
func SocketIn(folder string) string { return filepath.Join(folder, socketFile) }

// Sockets returns those that a command tries, in order. With noop, those of a -noop daemon come first.
func (p Place) Sockets(noop bool) (sockets []Socket) {
	if noop {
		sockets = p.spareSockets(true)
	}
	for _, folder := range p.Folders() {
		uid := os.Geteuid()
		if owner, _, ok := Owner(folder); ok && uid == 0 {
			uid = owner
		}
		sockets = append(sockets, Socket{SocketIn(folder), uid})
	}
	return append(sockets, p.spareSockets(false)...)
}

func (p Place) spareSockets(noop bool) (sockets []Socket) {
	for _, uid := range p.users() {
		for _, dir := range spareFolders(uid) {
			if isPrivate(dir, uid) {
				sockets = append(sockets, Socket{p.spareIn(dir, noop), uid})
			}
		}
	}
	return sockets
}

// SpareSocket returns the path for the socket of a daemon that has no state folder to put it in.
// It makes the private temporary folder that this is in.
func (p Place) SpareSocket(noop bool) (string, error) {
	for _, dir := range spareFolders(os.Geteuid()) {
		if _ = os.Mkdir(dir, 0o700); isPrivate(dir, os.Geteuid()) && writable(dir) {
			return p.spareIn(dir, noop), nil
		}
	}
	return "", fmt.Errorf("cannot create a private directory in %s; set TMPDIR to a writable directory", os.TempDir())
}

func (p Place) spareIn(dir string, noop bool) string {
	if noop {
		return filepath.Join(dir, p.name()+".noop.sock")
	}
	return filepath.Join(dir, p.name()+".sock")
}

// spareFolders ends with the one that a container with a read-only root still has.
func spareFolders(uid int) []string {
	return within([]string{os.TempDir(), "/tmp", "/dev/shm"}, fmt.Sprintf("confd-%d", uid))
}
