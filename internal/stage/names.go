// Package stage replaces files so that each is always whole, and keeps the hidden
// files beside them that let the next run finish what a killed one began.
package stage

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Every work file is named "." + dest's name + infix + kind, and all but the
// marker and the lock end in the ID of the staged file that they belong to.
const (
	infix       = ".confd-"
	kindStaged  = "new-"
	kindBackup  = "old-"
	kindJournal = "batch-"
	kindMarker  = "owed"
	kindLock    = "lock"

	idLength = 10
	// longestName leaves room for the rest within the 255 bytes of a file name.
	longestName = 180
)

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

var workID = regexp.MustCompile(fmt.Sprintf(`(%s(?:%s|%s|%s))[a-z2-7]{%d}`, regexp.QuoteMeta(infix), kindStaged, kindBackup, kindJournal, idLength))

type idlessError struct{ error }

func (e idlessError) Error() string { return workID.ReplaceAllString(e.error.Error(), "$1*") }
func (e idlessError) Unwrap() error { return e.error }

// withoutIDs has a failure read the same at each try, so that it is logged once.
func withoutIDs(err error) error {
	if err == nil {
		return nil
	}
	return idlessError{err}
}

// stem returns the start of the paths of dest's work files. A name that is too
// long, or that a shell would read as syntax, gives way to a plain one and a hash.
func stem(dest string) string {
	dir, name := filepath.Split(dest)
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, name)
	if plain != name || len(name) > longestName {
		sum := sha256.Sum256([]byte(name))
		plain = fmt.Sprintf("%.*s-%x", longestName, plain, sum[:8])
	}
	return dir + "." + plain + infix
}

// split takes a work file's path apart. Other paths give an empty kind.
func split(path string) (stem, kind, id string) {
	at := strings.LastIndex(path, infix)
	if at < 0 {
		return "", "", ""
	}
	stem, rest := path[:at+len(infix)], path[at+len(infix):]
	if rest == kindLock {
		return stem, rest, ""
	}
	for _, kind := range []string{kindStaged, kindBackup, kindJournal} {
		if id, ok := strings.CutPrefix(rest, kind); ok && len(id) == idLength {
			return stem, kind, id
		}
	}
	return "", "", ""
}
