package redis

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
)

// libraryLog stands in for go-redis's one logger, which cannot be replaced while a client runs.
type libraryLog struct {
	installed sync.Once
	log       atomic.Pointer[slog.Logger]
}

var processLog libraryLog

func captureLibraryLog(log *slog.Logger) {
	processLog.log.Store(log)
	processLog.installed.Do(func() { goredis.SetLogger(&processLog) })
}

// Printf leaves out the arguments, which may quote a reply.
func (l *libraryLog) Printf(ctx context.Context, format string, _ ...any) {
	l.log.Load().DebugContext(ctx, fmt.Sprintf("The Redis client noted %q", format))
}
