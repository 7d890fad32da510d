package etcd

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	// progressWait is how long a progress notice is awaited. etcd sends none while a watch is catching up.
	progressWait = 100 * time.Millisecond
	// progressTries is how many requests in a row may go unanswered. etcd's gRPC proxy answers none.
	progressTries = 3
)

// ordersProgress reports whether the server's progress notices come after the events that they cover.
// A server that does not tell its version counts as an old one.
func (s *session) ordersProgress(ctx context.Context) bool {
	ctx, done := s.wire.Guard(s.outgoing(ctx))
	reply, err := pb.NewMaintenanceClient(s.conn).Status(ctx, &pb.StatusRequest{})
	return done(err) == nil && fixesProgress(reply.Version)
}

// fixesProgress leaves out 3.4.31, which has the fix too, since the gRPC proxy of 3.4 cannot take the request.
func fixesProgress(version string) bool {
	v := make([]int, 3)
	_, err := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2])
	return err == nil && slices.Compare(v, []int{3, 5, 13}) >= 0
}

// askProgress tries to bring every lane up to revision by a progress notice, which costs the server no scan.
func (w *watch) askProgress(ctx context.Context, revision int64) error {
	if !w.progress || w.unanswered >= progressTries || len(w.lagging(revision)) == 0 {
		return nil
	}
	w.unanswered++
	w.stream.askProgress()
	for late := time.After(progressWait); len(w.lagging(revision)) > 0; {
		select {
		case reply, ok := <-w.stream.replies:
			if err := w.record(reply, ok); err != nil {
				return err
			}
		case <-late:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.unanswered = 0
	return nil
}

// noteProgress takes a notice that every watch has had its events up to revision.
func (w *watch) noteProgress(revision int64) {
	w.unanswered = 0
	for _, l := range w.lanes {
		l.seen = max(l.seen, revision)
	}
}
