package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/resource/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// slow has a rollback that lasts until the server stops.
type slow struct {
	Target
	began chan struct{}
}

func (slow) Status() status.Report { return status.Report{Ready: true} }

func (s slow) Rollback(ctx context.Context, _ string, _ uint64) (status.Change, error) {
	close(s.began)
	<-ctx.Done()
	return status.Change{}, ctx.Err()
}

func TestAServerOutlastsBadClientsAndTellsOfItsEnd(t *testing.T) {
	client, target := Client{Path: filepath.Join(t.TempDir(), "s")}, slow{began: make(chan struct{})}
	serve := func() (func(), error) { return Serve(client.Path, func() Target { return target }, "") }
	stop, err := serve()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := serve(); !strings.Contains(fmt.Sprint(err), "another confd is already listening") {
		t.Errorf("a second server: got %v", err)
	}
	for _, text := range []string{"", "GET / HTTP/1.1\r\n\r\n", `{"id": -1}`, `{"name": "` + strings.Repeat("x", 2*maxRequestBytes)} {
		conn, err := dial(t.Context(), client.Path)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, text) // the server may hang up first
	}
	if _, err := client.Ask(t.Context(), Request{Verb: "newer"}); !strings.Contains(fmt.Sprint(err), "does not know the request") {
		t.Errorf("an unknown verb: got %v", err)
	}

	ended := make(chan error)
	go func() {
		_, err := client.Ask(t.Context(), Request{Verb: Rollback})
		ended <- err
	}()
	<-target.began
	if a, err := client.Ask(t.Context(), Request{Verb: Status}); err != nil || !a.Report.Ready {
		t.Errorf("during a rollback: got %+v, %v", a, err)
	}
	stop()
	if err := <-ended; !strings.Contains(fmt.Sprint(err), "confd is stopping") {
		t.Errorf("the rollback: got %v", err)
	}
	if _, err := client.Ask(t.Context(), Request{Verb: Status}); !errors.Is(err, ErrNoDaemon) {
		t.Errorf("afterwards: got %v", err)
	}
}

func TestASilentDaemonIsNotAStoppedOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := listen(path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn)
	go func() {
		conn, _ := listener.Accept()
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		accepted <- conn
	}()
	if _, err := (Client{Path: path}).Ask(ctx, Request{Verb: Status}); !strings.Contains(fmt.Sprint(err), "did not answer in time") {
		t.Errorf("got %v", err)
	}
	(<-accepted).Close()
}
