// Package statedir says where a confd keeps its state and its socket, and where the commands look for them.
package statedir

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	systemRoot = "/var/lib/confd"
	socketFile = "control.sock"
)

// Place is where one confd is found. Settings that lead to the same confd give equal places.
type Place struct {
	// path is that of -state-dir if given is set, and else that of the confdir.
	path  string
	given bool
}

// Of returns the place for these values of -state-dir, which may be empty, and -confdir.
func Of(stateDir, confdir string) Place {
	return Place{resolve(cmp.Or(stateDir, confdir)), stateDir != ""}
}

// resolve follows the symlinks in as much of path as exists.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		// Abs would take "link/.." for the folder that the link is in.
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
			path = filepath.Join(resolve(cwd), path)
		}
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if path = filepath.Clean(path); filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// name is short, for a socket's address, and begins with words that tell a person whose it is.
func (p Place) name() string {
	words := regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(p.path, "-")
	sum := sha256.Sum256([]byte(p.path))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", words[max(0, len(words)-24):], sum[:6]), "-")
}

// Folder returns the folder that a daemon uses, or "" if its user has no place for one.
func (p Place) Folder() string {
	if p.given {
		return p.path
	}
	root := homeRoot()
	if os.Geteuid() == 0 {
		root = systemRoot
	}
	if root = cmp.Or(serviceRoot(), root); root == "" {
		return ""
	}
	return filepath.Join(root, p.name())
}

// Folders returns each folder that a daemon may have used, with that of [Place.Folder] first.
func (p Place) Folders() []string {
	if p.given {
		return []string{p.path}
	}
	roots := []string{serviceRoot(), homeRoot(), systemRoot}
	if os.Geteuid() == 0 {
		roots = []string{serviceRoot(), systemRoot, homeRoot()}
	}
	for _, uid := range p.users()[1:] {
		if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			roots = append(roots, underHome(u.HomeDir))
		}
	}
	return within(roots, p.name())
}

// users returns this one and, for root, the owner of the confdir or of -state-dir, who may run a confd there.
func (p Place) users() []int {
	if owner, _, ok := Owner(p.path); ok && os.Geteuid() == 0 && owner != 0 {
		return []int{0, owner}
	}
	return []int{os.Geteuid()}
}

// within returns name in each of the parents that is an absolute path, once.
func within(parents []string, name string) (paths []string) {
	for _, parent := range parents {
		if path := filepath.Join(parent, name); filepath.IsAbs(parent) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// serviceRoot is the first of the folders that systemd's StateDirectory= has made.
func serviceRoot() string {
	if roots := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(roots) > 0 && filepath.IsAbs(roots[0]) {
		return roots[0]
	}
	return ""
}

func homeRoot() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "confd")
	}
	home, _ := os.UserHomeDir() // empty if there is none
	return underHome(home)
}

func underHome(home string) string {
	if !filepath.IsAbs(home) {
		return ""
	}
	return filepath.Join(home, ".local", "state", "confd")
}
