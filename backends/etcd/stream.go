package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/confd/confd/backends/internal/connect"
)

// streamBuffer is how many replies may wait, to be applied together.
const streamBuffer = 64

// stream is a set of watches. It stands in for clientv3.Watcher, which resumes
// by itself and so can skip a restore, or on etcd 3.4 a compacted delete.
type stream struct {
	// replies is closed when the stream has failed, and err then says why.
	replies chan *pb.WatchResponse
	err     error
	asks    chan struct{} // for a progress notice
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// openStream watches the spans from revision on. Replies confirm them in order.
func (s *session) openStream(ctx context.Context, spans []span, revision int64) *stream {
	ctx, cancel := context.WithCancel(s.outgoing(ctx))
	st := &stream{replies: make(chan *pb.WatchResponse, streamBuffer), asks: make(chan struct{}, 1), cancel: cancel}
	st.running.Go(func() {
		defer close(st.replies)
		rpc, err := pb.NewWatchClient(s.conn).Watch(ctx)
		if err == nil {
			st.running.Go(func() { st.request(ctx, rpc, spans, revision) })
			err = st.receive(ctx, rpc)
		}
		st.err = rpctypes.Error(err)
	})
	return st
}

func (st *stream) request(ctx context.Context, rpc pb.Watch_WatchClient, spans []span, revision int64) {
	for _, s := range spans {
		create := &pb.WatchCreateRequest{Key: []byte(s.start), RangeEnd: []byte(s.rangeEnd()), StartRevision: revision}
		if rpc.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}) != nil {
			return // Recv gives the cause.
		}
	}
	for {
		select {
		case <-st.asks:
			if rpc.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (st *stream) askProgress() {
	select {
	case st.asks <- struct{}{}:
	default:
	}
}

func (st *stream) receive(ctx context.Context, rpc pb.Watch_WatchClient) error {
	for {
		reply, err := rpc.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return connect.ErrLost
		case err != nil:
			return err
		case reply.CompactRevision != 0:
			return rpctypes.ErrGRPCCompacted
		// The protocol gives the reason only as text.
		case reply.Canceled && strings.HasSuffix(reply.CancelReason, rpctypes.ErrPermissionDenied.Error()):
			return rpctypes.ErrGRPCPermissionDenied
		case reply.Canceled:
			return fmt.Errorf("it ended the watch: %q", reply.CancelReason)
		}
		select {
		case st.replies <- reply:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (st *stream) close() {
	st.cancel()
	st.running.Wait()
}
