package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	goredis "github.com/redis/go-redis/v9"
)

// errUnheard says that a server cannot report changes in some way.
var errUnheard = errors.New("no change notifications")

// listener collects the names that one server reports as changed.
type listener struct {
	*conn
	server *server
	sub    *goredis.PubSub
	// keyspace begins each channel's name, if it hears notifications rather than tracking.
	keyspace string
	pong     chan struct{}

	mu      sync.Mutex
	names   map[string]bool
	flushed bool
}

// listen returns once sv has confirmed that it will report changes under the stems.
func (s *session) listen(ctx context.Context, sv *server, wanted stems) (*listener, error) {
	l, err := s.track(ctx, sv, wanted)
	if !errors.Is(err, errUnheard) {
		return l, err
	}
	// A replica's full resync sends no notification, and leaves no trace to check for.
	if sv.replica {
		return nil, errUnheard
	}
	if err := sv.checkNotifications(ctx); err != nil {
		return nil, err
	}
	if l, err = s.newListener(ctx, sv); err != nil {
		return nil, err
	}
	l.keyspace = fmt.Sprintf("__keyspace@%d__:", sv.db)
	var patterns []string
	for _, stem := range wanted {
		patterns = append(patterns, l.keyspace+startingWith(stem))
	}
	return l, l.subscribe(ctx, l.sub.PSubscribe, patterns...)
}

func (s *session) track(ctx context.Context, sv *server, wanted stems) (*listener, error) {
	l, err := s.newListener(ctx, sv)
	if err != nil {
		return nil, err
	}
	l.setup = func(ctx context.Context, cn *goredis.Conn) error {
		id, err := cn.ClientID(ctx).Result()
		if err != nil {
			return err
		}
		args := command{"CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST"}
		for _, stem := range wanted {
			args = append(args, "PREFIX", stem)
		}
		return cn.Do(ctx, args...).Err()
	}
	return l, l.subscribe(ctx, l.sub.Subscribe, "__redis__:invalidate")
}

// checkNotifications asks, because subscribing succeeds even while they are off.
func (sv *server) checkNotifications(ctx context.Context) error {
	const setting = "notify-keyspace-events"
	r, err := sv.do(ctx, "CONFIG", "GET", setting)
	if err != nil && !refused(err) {
		return err
	}
	flags := strings.ReplaceAll(r.fields()[setting], "A", "g$lshzxet")
	// A set or a sorted set can be stored over a string, hence s and z.
	for _, needed := range "Kg$hxesz" {
		if !strings.ContainsRune(flags, needed) {
			return sv.blame(fmt.Errorf("%w: %s lacks KA", errUnheard, setting))
		}
	}
	return nil
}

func (s *session) newListener(ctx context.Context, sv *server) (*listener, error) {
	c, err := s.open(ctx, sv.node)
	if err != nil {
		return nil, err
	}
	return &listener{conn: c, server: sv, sub: c.client.Subscribe(ctx), pong: make(chan struct{}, 1)}, nil
}

// subscribe waits for the confirmation. One is enough: the server takes all the channels in one step.
func (l *listener) subscribe(ctx context.Context, send func(context.Context, ...string) error, channels ...string) error {
	// Without PING, a subscription could not be told from a dead one.
	_, err := l.server.do(ctx, "PING")
	if refused(err) {
		l.close()
		return errUnheard
	}
	if err != nil {
		return err
	}
	err = l.exchange(ctx, func() error {
		if err := send(ctx, channels...); err != nil {
			return err
		}
		_, err := l.sub.Receive(ctx)
		return err
	})
	if err == nil {
		return nil
	}
	l.close()
	if r := asRefusal(err, ""); r.is("ERR", "NOPERM") && !r.endsConnection() {
		return errUnheard
	}
	return l.fail(err, "SUBSCRIBE")
}

// run collects reports, and signals wake for each, until the connection or ctx ends.
func (l *listener) run(ctx context.Context, wake chan struct{}) error {
	defer l.interruptible(ctx)()
	for {
		received, err := l.sub.Receive(ctx)
		// The library has no other way to pass on the null that announces a flush.
		flushed := err != nil && strings.HasSuffix(err.Error(), "unsupported pubsub message payload: <nil>")
		if err != nil && !flushed {
			return l.fail(err, "PING")
		}
		var names []string
		switch m := received.(type) {
		case *goredis.Pong:
			signal(l.pong)
			continue
		case *goredis.Message:
			if names = m.PayloadSlice; l.keyspace != "" {
				names = []string{strings.TrimPrefix(m.Channel, l.keyspace)}
			}
		}
		l.note(names, flushed)
		signal(wake)
	}
}

func (l *listener) note(names []string, flushed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.names == nil {
		l.names = map[string]bool{}
	}
	for _, name := range names {
		l.names[name] = true
	}
	l.flushed = l.flushed || flushed
}

// take returns what has been reported since it was last called.
func (l *listener) take() (names map[string]bool, flushed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	names, flushed, l.names, l.flushed = l.names, l.flushed, nil, false
	return names, flushed
}

// catchUp returns when every change that an earlier read may have seen has been reported.
func (l *listener) catchUp(ctx context.Context) error {
	ctx, done := l.wire.Guard(ctx)
	err := l.sub.Ping(ctx)
	if err == nil {
		select {
		case <-l.pong:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err = done(err); err != nil {
		return l.fail(err, "PING")
	}
	return nil
}

// signal leaves one wake-up in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
