package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/confd/confd/memkv"
)

// Change is one entry of the history: what a resource or bundle has put in, or has tried to.
type Change struct {
	// ID counts the changes of all resources, from 1.
	ID        uint64    `json:"id"`
	Time      time.Time `json:"time"`
	Resources []string  `json:"resources"`
	Cause     Cause     `json:"cause"`
	Files     []File    `json:"files"`
	Outcome   Outcome   `json:"outcome"`
	// Step and Error say why it was rejected or has failed.
	Step  Step   `json:"step,omitempty"`
	Error string `json:"error,omitempty"`
}

// Outcome is what has become of a change.
type Outcome string

// The outcomes.
const (
	Applied   Outcome = "applied"
	Installed Outcome = "installed" // its files went in, but no reload has worked with them
	Rejected  Outcome = "rejected"  // its files went in and were taken back
	Failed    Outcome = "failed"    // it has given no files, or none that could be judged
)

// Action is what has happened to a key or a file.
type Action string

// The actions.
const (
	Added   Action = "added"
	Changed Action = "changed"
	Removed Action = "removed"
)

// ActionOn returns what a change does to those keys.
func ActionOn(keys memkv.Snapshot, change memkv.Change) Action {
	if _, had := keys.Get(change.Key); change.Deleted {
		return Removed
	} else if !had {
		return Added
	}
	return Changed
}

// File is one dest of a change.
type File struct {
	Dest   string `json:"dest"`
	Action Action `json:"action"`
}

// Cause is why a change was made.
type Cause struct {
	Kind Kind `json:"kind"`
	// Keys are the first of those that have changed, and MoreKeys counts the rest. An edit may have some too.
	Keys     []Key `json:"keys,omitempty"`
	MoreKeys int   `json:"more_keys,omitempty"`
	// Revisions are those at which the keys were read, for the stores that have one.
	Revisions []Revision `json:"revisions,omitempty"`
	// Before is the change that a rollback has undone, along with all later ones.
	Before uint64 `json:"before,omitempty"`
}

// Kind is the kind of a cause.
type Kind string

// The kinds.
const (
	Start    Kind = "start" // the first render since confd started, or since the resource came
	Keys     Kind = "keys"
	Edit     Kind = "edit"    // of the template, the resource or the settings
	Repair   Kind = "repair"  // dest was no longer as confd had left it
	Refresh  Kind = "refresh" // the template has given other content for the same keys
	Renewal  Kind = "renewal" // a certificate has been issued anew
	Rollback Kind = "rollback"
	Resume   Kind = "resume"  // after a rollback
	Restore  Kind = "restore" // of the files that last worked, at a start with a fault
)

// Key is a key by its name in the store.
type Key struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
}

// Revision is where a store stood.
type Revision struct {
	Store  string `json:"store"`
	Number uint64 `json:"number"`
}

// Text describes c in one line that names at most that many keys.
func (c Cause) Text(mostKeys int) string {
	var parts, keys []string
	switch c.Kind {
	case Keys:
	case Rollback:
		parts = append(parts, fmt.Sprintf("rollback to before change %d", c.Before))
	case Restore:
		parts = append(parts, "restored from the history")
	default:
		parts = append(parts, string(c.Kind))
	}
	for _, key := range c.Keys[:min(mostKeys, len(c.Keys))] {
		keys = append(keys, fmt.Sprintf("%s %s", key.Name, key.Action))
	}
	if more := len(c.Keys) + c.MoreKeys - len(keys); more > 0 {
		keys = append(keys, fmt.Sprintf("%d more", more))
	}
	if len(keys) > 0 {
		parts = append(parts, strings.Join(keys, ", "))
	}
	for _, r := range c.Revisions {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s revision %d", r.Store, r.Number)))
	}
	return strings.Join(parts, "; ")
}

// Diff is a change with the contents of its files, which may be secret.
type Diff struct {
	Change
	Contents []Contents `json:"contents"` // by file
}

// Contents are a file before and after a change.
type Contents struct {
	Old []byte `json:"old"`
	New []byte `json:"new"`
	// Missing says that the history lacks one of them, which is secret or too large. Both are then empty.
	Missing bool `json:"missing,omitempty"`
}
