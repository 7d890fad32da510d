package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/confd/confd/backends"
)

const (
	// A watch asks to be ended after one of these times, and is silent if it is not.
	// Without pings, nothing else would show that its connection has died.
	pingedWatch   = 30 * time.Minute
	unpingedWatch = 30 * time.Second
	// shortestRound is how long watches must last for their end to be routine.
	shortestRound = time.Second
)

// errEnded says that the server has ended a watch in good order, or that its version has expired.
var errEnded = errors.New("it ends watches as soon as they start; check any proxy in front of the API server")

// event is news of a collection, or the end of its watch.
type event struct {
	of     *collection
	kind   string
	object object
	err    error
}

// Watch never resumes at a version: after a restore of the cluster, such a watch would be silent.
func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	for hasty := false; ; {
		began := time.Now()
		err := b.round(ctx, prefixes, sink)
		lasted := time.Since(began)
		short := lasted < shortestRound
		if !errors.Is(err, errEnded) || short && hasty {
			return err
		}
		hasty = short
		// A server that shuts down ends every daemon's watches in good order too.
		if timedOut := lasted >= unpingedWatch && lasted < unpingedWatch+shortestRound; !timedOut {
			select {
			case <-time.After(backends.Stagger()):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// round lists everything, and follows it until any one watch ends.
func (b *backend) round(ctx context.Context, prefixes []string, sink backends.Sink) error {
	var streams sync.WaitGroup
	defer streams.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan event)
	s, err := b.survey(ctx, prefixes, func(loading context.Context, q query) (*collection, error) {
		c, err := b.load(loading, q)
		if err != nil {
			return nil, err
		}
		r := q.request("watch", b.selector)
		if r.lasts = unpingedWatch; c.pinged {
			r.lasts = pingedWatch
		}
		r.params.Set("watch", "true")
		r.params.Set("allowWatchBookmarks", "true")
		r.params.Set("resourceVersion", c.version)
		r.params.Set("timeoutSeconds", strconv.Itoa(int(r.lasts.Seconds())))
		stream, err := b.open(ctx, r)
		if hasCode(err, http.StatusGone) {
			return nil, b.blame(errEnded)
		} else if err != nil {
			return nil, err
		}
		streams.Go(func() { b.relay(ctx, c, r, stream, events) })
		return c, nil
	})
	if err != nil {
		return err
	}
	sink.Replace(s.state())
	for {
		select {
		case e := <-events:
			if err := s.take(e, sink); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// relay passes on the events of a stream, of which the last is its error.
func (b *backend) relay(ctx context.Context, c *collection, r request, stream *reply, events chan<- event) {
	for {
		e := b.next(r, stream)
		e.of = c
		select {
		case events <- e:
		case <-ctx.Done(): // The next read fails.
		}
		if e.err != nil {
			return
		}
	}
}

// next ends the stream if it returns an error.
func (b *backend) next(r request, stream *reply) event {
	var line struct {
		Type   string
		Object json.RawMessage
	}
	var e event
	var failure status
	err := stream.Decode(&line)
	switch e.kind = line.Type; {
	case errors.Is(err, io.EOF):
		e.err = errEnded
	case err != nil:
		return event{err: stream.end(err)}
	case e.kind == "ERROR" && json.Unmarshal(line.Object, &failure) == nil:
		if e.err = errEnded; failure.Code != http.StatusGone {
			e.err = failure.explain(r, b.namespace)
		}
	case !slices.Contains([]string{"ADDED", "MODIFIED", "DELETED", "BOOKMARK"}, e.kind), json.Unmarshal(line.Object, &e.object) != nil:
		e.err = errNotKubernetes
	default:
		return e
	}
	_ = stream.end(nil)
	return event{err: b.blame(e.err)}
}

func (s *survey) take(e event, sink backends.Sink) error {
	if e.err != nil {
		return e.err
	}
	at := revision(e.object.Metadata.ResourceVersion)
	if s.history.Revision = max(s.history.Revision, at); e.kind == "BOOKMARK" {
		backends.ApplyAt(sink, at, nil)
		return nil
	}
	changes, err := e.of.apply(e.object, e.kind == "DELETED")
	switch {
	case err != nil:
		return s.blame(err)
	case slices.ContainsFunc(s.awaited, func(service string) bool { return e.of.slices[service] != nil }):
		sink.Replace(s.state())
	default:
		backends.ApplyAt(sink, at, changes)
	}
	return nil
}
