package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/format"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/certs"
	"github.com/confd/confd/resource/internal/foreach"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
	"github.com/confd/confd/template"
)

// removedSum stands for the content of a file that is to go.
const removedSum = "removed"

// job is one render of one target. It holds all that its goroutine may read.
type job struct {
	Setup
	renderer      *Renderer
	id            string
	target        *target
	files         []schedule.File
	readings      []backends.Reading
	generation    certs.Generation
	current, good []*edition
	cached        map[*edition]*output
	past          past
	diffs         *diffs
	// given is set if the content is from the history.
	given *Earlier
	// set and child are of a for_each.
	set   *foreach.Set
	child *foreach.Work

	refusedSums []string
	checks      Wave
	// checking is called before a check_cmd.
	checking func()
	sums     []string
	reads    []string
	notes    []schedule.Note
	// uses has, by resource, the answers to pkiCert in all that it has tried.
	uses map[int][]certs.Use
}

// output is what an edition has given.
type output struct {
	content []byte
	sum     string
	// secret says that the template has been given a secret, and private that or a value of unknown kind.
	secret, private bool
	// volatile says that it has a value from a file which nothing watches, or a placeholder, so that it is made anew each time.
	volatile     bool
	reads        []string
	certificates []certs.Use
	// stays stands for no content: it is of a member that a restore of its bundle leaves as it is.
	stays bool
}

// gone reports whether the target has no content any more.
func (j *job) gone() bool {
	if j.child != nil {
		return j.child.Gone
	}
	return j.id != "" || j.Resources[0].ForEach != nil
}

// Render takes one target through render, diff, stage and check. If that fails
// with an edited template, or gives what is refused, the last good one stands in.
func (r *Renderer) Render(ctx context.Context, request schedule.Request, checks Wave, checking func()) schedule.Rendered {
	if request.Restore {
		c := r.restore(ctx, &job{renderer: r, id: request.Target, checks: checks, checking: checking})
		return c.result(ctx, schedule.Rendered{Target: c.id, Gone: c.gone()})
	}
	j, outdated := r.begin(request.Target)
	j.refusedSums, j.checks, j.checking = request.Refused, checks, checking
	result := schedule.Rendered{Target: j.id, Gone: j.gone()}
	result.Edited = !j.gone() && j.good != nil && !slices.Equal(j.good, j.current)
	c := j.attempt(ctx, j.current, result.Edited)
	if result.Edited && (c.err != nil || c.refused) && ctx.Err() == nil {
		if old := j.attempt(ctx, j.good, false); old.err == nil || c.err == nil {
			result.Edited, result.Fallback, result.EditErr, c = false, true, c.err, old
		}
	}
	if c.err != nil || len(c.staged) > 0 {
		c.explain()
	}
	r.end(j, outdated)
	result.RetryAfter = r.Uses.RetryAfter(j.id, c.certificates())
	return c.result(ctx, result)
}

// result completes the answer to the request for c.
func (c *Change) result(ctx context.Context, result schedule.Rendered) schedule.Rendered {
	if len(c.staged) > 0 {
		if cause := causeOf(c); cause.Kind != status.Start || len(cause.Revisions) > 0 {
			result.Cause = cause.Text(loggedKeys)
		}
	}
	if c.err != nil && ctx.Err() != nil && !errors.Is(c.err, context.DeadlineExceeded) {
		c.err = ctx.Err()
	}
	result.Change, result.Sum, result.Sums, result.Notes = c, c.sum, c.sums, c.notes
	result.Err, result.Refused, result.Differs, result.Halves = c.err, c.refused, c.differs, c.halves
	for _, f := range c.staged {
		if result.Dests = append(result.Dests, f.Dest); f.Removes() {
			result.Removed = append(result.Removed, f.Dest)
		}
	}
	return result
}

func (r *Renderer) begin(id string) (j *job, outdated int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := cmp.Or(r.targets[id], &target{})
	j = &job{Setup: r.setup, renderer: r, id: id, target: t, files: t.files, readings: r.readings, generation: r.generation, uses: map[int][]certs.Use{}, current: r.current, good: t.good, past: t.past, diffs: r.diffs, cached: map[*edition]*output{}}
	for _, e := range slices.Concat(j.current, j.good) {
		if o := t.outputs[e]; o != nil && !o.volatile {
			j.cached[e] = o
		}
	}
	if id != "" && r.set != nil {
		work := r.set.Begin(id)
		j.set, j.child = r.set, &work
		if r.targets[id] != nil {
			r.rendering[id] = t
		}
	}
	return j, t.outdated
}

func (r *Renderer) end(j *job, outdated int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Uses.Tried(j.id, j.certified(func(i int) []certs.Use { return j.uses[i] }))
	if j.target.outdated == outdated {
		j.target.outputs = j.cached
	}
	if delete(r.rendering, j.id); j.child != nil {
		for _, o := range j.cached {
			j.reads = append(j.reads, o.reads...)
		}
		r.readers.Set(j.id, j.reads)
	}
}

// attempt prepares what editions give.
func (j *job) attempt(ctx context.Context, editions []*edition, isEdit bool) *Change {
	c := &Change{job: j, editions: editions, sum: removedSum}
	if !j.gone() {
		if c.err = status.During(status.Render, j.render(ctx, c, isEdit)); c.err != nil {
			return c
		}
	}
	j.sums = append(j.sums, c.sum)
	if c.refused = slices.Contains(j.refusedSums, c.sum); c.refused {
		return c
	}
	if c.err = c.prepare(ctx); c.err != nil {
		c.discard()
		for _, e := range editions { // a retry runs the template again, which may read more than keys
			if o := j.cached[e]; o != nil {
				j.reads = append(j.reads, o.reads...)
				delete(j.cached, e)
			}
		}
	}
	return c
}

func (j *job) render(ctx context.Context, c *Change, isEdit bool) error {
	var sums []string
	for i, e := range c.editions {
		if j.cached[e] == nil {
			o, err := j.run(ctx, i, e, isEdit)
			if err != nil {
				j.reads, j.uses[i] = append(j.reads, o.reads...), append(j.uses[i], o.certificates...)
				return err
			}
			o.private, o.sum, j.cached[e] = o.private || o.secret, stage.Sum(o.content), o
		}
		if uses := j.cached[e].certificates; uses != nil {
			j.uses[i] = append(j.uses[i], uses...)
		}
		c.outputs, sums = append(c.outputs, j.cached[e]), append(sums, j.cached[e].sum)
	}
	c.sum = strings.Join(sums, " ")
	return nil
}

// input is that of the i-th resource. It notes in o what the template reads.
func (j *job) input(i int, e *edition, o *output) template.Input {
	s, reading := j.Resources[i], j.readings[i]
	in := template.Input{Keys: reading.Keys, Roots: s.Scope.Keys, Include: e.include(j.Templates)}
	in.Hint = func(hint string) { j.Commands.Log.Warn(hint, "resource", s.Name) }
	in.Env = func() { o.private = true }
	in.EnvFile = func(p memkv.Pair) {
		o.volatile = true
		j.Input.Secrets.Decrypt(s.Name, p)
	}
	in.Value = func(p memkv.Pair, decrypted bool) {
		o.private = o.private || unknownKind(reading, p.Key)
		if o.secret = o.secret || decrypted || reading.Secret(p.Key); decrypted {
			j.Input.Secrets.Decrypt(s.Name, p)
		}
	}
	if j.child != nil {
		in.Data, in.Read = j.child.Item, func(path string) { o.reads = noteRead(o.reads, path, j.child.Key) }
	}
	return in
}

// CheckFormat returns why content is not in the output_format of s, or nil.
func CheckFormat(s *spec.Resource, content []byte) error {
	if s.Format == "" {
		return nil
	}
	if err := format.Check(s.Format, content); err != nil {
		return status.During(status.Check, fmt.Errorf("%s: the output is %w", s.At("output_format"), err))
	}
	return nil
}

// prepare stages and checks the outputs of c. A bundle's members finish each step together.
func (c *Change) prepare(ctx context.Context) error {
	var outputs []input.Output
	for i, o := range c.outputs {
		if o.stays {
			continue
		}
		if err := CheckFormat(c.Resources[i], o.content); err != nil {
			return err
		}
		outputs = append(outputs, input.Output{Resource: c.Resources[i], Reading: c.readings[i], Dest: c.files[i].Typed, Path: c.files[i].Path, Content: o.content})
	}
	kept, err := c.Input.Cache.Newer(outputs)
	if c.kept = kept != ""; c.kept {
		c.renderer.logOnce(c.Setup, slog.LevelWarn, fmt.Sprintf("Leaving %s as it is, since it is newer than the cache", kept))
	}
	if c.kept || err != nil {
		return err
	}
	if c.child != nil && !c.child.Gone {
		if err := c.child.MayWrite(c.outputs[0].content); err != nil {
			return fmt.Errorf("%s: the child %q is refused, since %w", c.Resources[0].At("for_each"), c.child.Name, err)
		}
	}
	staged := make([]*stage.File, len(c.outputs))
	for i := range c.outputs {
		if staged[i], err = c.stage(i); err != nil {
			return err
		}
	}
	if err := c.check(ctx, staged); err != nil || c.child == nil {
		return err
	}
	if !c.child.Gone {
		c.noteChild(staged[0])
	}
	for _, path := range slices.Sorted(maps.Keys(c.child.Remove)) {
		if err := c.stageRemoval(path); err != nil {
			return err
		}
	}
	return nil
}
