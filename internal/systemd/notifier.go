// Package systemd tells the service manager how confd stands, for Type=notify.
package systemd

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/confd/confd/resource/status"
)

const (
	// The report is looked at every startPoll until the start is over, and then every statusPoll.
	startPoll  = 50 * time.Millisecond
	statusPoll = 2 * time.Second
	// firstPass is the time that the start is given beyond -wait: systemd's default for all of it.
	firstPass = 90 * time.Second
	// longestStatus keeps a message within the 4,096 bytes that systemd reads.
	longestStatus = 500
)

// Notifier sends the messages. Without NOTIFY_SOCKET it does nothing.
type Notifier struct {
	log     *slog.Logger
	cancel  context.CancelFunc
	running sync.WaitGroup
	warn    sync.Once

	mu    sync.Mutex
	ready bool
}

// Start sends READY once report says that the start is over, STATUS when its summary changes,
// and WATCHDOG for as long as alive works. Wait is how long the start may wait for the store.
func Start(report func() status.Report, alive func(context.Context) error, wait time.Duration, log *slog.Logger) *Notifier {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Notifier{log: log, cancel: cancel}
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return n
	}
	if wait > 0 {
		n.send(fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", wait.Microseconds()+firstPass.Microseconds()))
	}
	n.running.Go(func() { n.announce(ctx, report) })
	if period, err := daemon.SdWatchdogEnabled(false); err != nil {
		log.Warn(fmt.Sprintf("Cannot use systemd's watchdog: %v", err))
	} else if period > 0 {
		n.running.Go(func() { n.feedWatchdog(ctx, alive, period) })
	}
	return n
}

func (n *Notifier) announce(ctx context.Context, report func() status.Report) {
	for last, poll := "", startPoll; ; {
		r := report()
		line := "STATUS=" + oneLine(r.Summary())
		n.mu.Lock()
		if r.Started && !n.ready {
			n.ready, poll = true, statusPoll
			n.send(daemon.SdNotifyReady, line)
		} else if line != last {
			n.send(line)
		}
		n.mu.Unlock()
		last = line
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return
		}
	}
}

// oneLine keeps a file's name from becoming a message of its own.
func oneLine(text string) string {
	return fmt.Sprintf("%.*s", longestStatus, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}

func (n *Notifier) feedWatchdog(ctx context.Context, alive func(context.Context) error, period time.Duration) {
	// More often than the half period that systemd asks for, since the answer takes time too.
	tick := time.NewTicker(period / 3)
	defer tick.Stop()
	for {
		probe, cancel := context.WithTimeout(ctx, period/3)
		err := alive(probe)
		if cancel(); ctx.Err() != nil {
			return
		}
		if err == nil {
			n.send(daemon.SdNotifyWatchdog)
		} else {
			n.log.Error(fmt.Sprintf("Not sending the watchdog keep-alive, so systemd may restart confd: %v", err))
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// Reloading begins the reload handshake, and done ends it, whether or not the reload
// worked. Before the start is over there is none, since its READY would come too early.
func (n *Notifier) Reloading() (done func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.ready {
		return func() {}
	}
	n.send(daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec())
	return func() { n.send(daemon.SdNotifyReady) }
}

// Stopping says that confd is shutting down.
func (n *Notifier) Stopping() {
	n.Close()
	n.send(daemon.SdNotifyStopping)
}

// Close ends the messages.
func (n *Notifier) Close() {
	n.cancel()
	n.running.Wait()
}

func (n *Notifier) send(lines ...string) {
	if _, err := daemon.SdNotify(false, strings.TrimSpace(strings.Join(lines, "\n"))); err != nil {
		n.warn.Do(func() { n.log.Warn(fmt.Sprintf("Cannot notify systemd: %v; check NOTIFY_SOCKET", err)) })
	}
}
