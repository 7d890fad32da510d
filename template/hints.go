package template

import (
	"hash/maphash"
	"slices"
	"text/template/parse"
)

type hintKind int

const (
	hintUnderscore hintKind = iota
	hintAccents
	hintOutside
	hintReverse
	hintInterface
	hintKinds
)

// maxHints bounds the subjects of each kind, and so the memory, the work and the log lines.
const maxHints = 20

// hintLog remembers what a template has been told. Subjects are hashed, since one may hold a value.
type hintLog struct {
	seed     maphash.Seed
	subjects [hintKinds][]uint64
	messages []string
	untold   []string // found when the template was compiled
}

// wantsHint reports whether anyone would hear another hint of this kind.
func (t *Template) wantsHint(kind hintKind) bool {
	return t.run.Hint != nil && len(t.hints.subjects[kind]) < maxHints
}

// hint tells the user what explain says of function's argument, unless that has been done.
func (t *Template) hint(kind hintKind, function, argument string, explain func() fault) {
	if !t.wantsHint(kind) {
		return
	}
	log := &t.hints
	subject := maphash.String(log.seed, argument)
	if slices.Contains(log.subjects[kind], subject) {
		return
	}
	log.subjects[kind] = append(log.subjects[kind], subject)
	message := oneLine(t.placeOfCall(function, argument) + ": " + function + ": " + explain().Error())
	if !slices.Contains(log.messages, message) { // masking can make two subjects read alike
		log.messages = append(log.messages, message)
		t.run.Hint(message)
	}
}

// placeOfCall finds the first call of function with this literal argument, or else the
// only call without one. text/template does not tell a function where it was called.
func (t *Template) placeOfCall(function, argument string) string {
	var literal, computed []parse.Pos
	for cmd := range nodes[*parse.CommandNode](t) {
		if id, ok := cmd.Args[0].(*parse.IdentifierNode); !ok || id.Ident != function {
			continue
		}
		if s, ok := cmd.Args[min(1, len(cmd.Args)-1)].(*parse.StringNode); !ok {
			computed = append(computed, cmd.Pos)
		} else if s.Text == argument {
			literal = append(literal, cmd.Pos)
		}
	}
	switch {
	case len(literal) > 0:
		return t.place(slices.Min(literal))
	case len(computed) == 1:
		return t.place(computed[0])
	}
	return t.file
}
