package stage

import (
	"errors"
	"io/fs"
)

// markerContent gives the format's version. Version 1 means no more than that the file exists.
const markerContent = `{"version":1}` + "\n"

// Owe records beside dest that its service has yet to be reloaded. The marker is not
// synced: it must outlive confd, but a service does not outlive a loss of power.
func Owe(dest string) error {
	f, err := create(stem(dest) + kindMarker)
	if unwritable(err) {
		f, _, err = createPrivate(dest, kindMarker)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// On a full disk an empty marker serves as well.
	_, _ = f.WriteString(markerContent)
	_ = f.Close()
	return nil
}

// Owed reports whether dest has a marker.
func Owed(dest string) bool { return findWork(dest, kindMarker) != "" }

// Paid removes dest's marker.
func Paid(dest string) error {
	if marker := findWork(dest, kindMarker); marker != "" {
		return remove(marker)
	}
	return nil
}
