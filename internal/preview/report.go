package preview

// Report collects comments and diffs, in the form that Print gives them.
type Report struct{ p printer }

// NewReport returns an empty one.
func NewReport(colour bool) *Report { return &Report{printer{colour: colour}} }

// Note adds a comment.
func (r *Report) Note(format string, args ...any) { r.p.note(format, args...) }

// Diff adds the change from one file to another.
func (r *Report) Diff(from, to string, old, next []byte) {
	r.p.content(quote(to), quote(from), quote(to), old, next)
}

func (r *Report) String() string { return r.p.out.String() }
