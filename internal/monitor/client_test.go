package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/resource/status"
)

func TestAskWaitsUntilReady(t *testing.T) {
	var asked atomic.Int32
	s := serve(t, Source{Report: func() status.Report { return status.Report{Ready: asked.Add(1) >= 3} }})
	if r, err := Ask(t.Context(), s.Addr(), time.Hour); !r.Ready || err != nil || asked.Load() != 3 {
		t.Errorf("got %v, %v after %d requests", r, err, asked.Load())
	}
}

func TestAskWhileNothingListens(t *testing.T) {
	s := serve(t, Source{})
	s.Close()
	for _, wait := range []time.Duration{0, 50 * time.Millisecond} {
		if _, err := Ask(t.Context(), s.Addr(), wait); !strings.Contains(fmt.Sprint(err), "cannot reach confd") {
			t.Errorf("got %v", err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer cancel()
	if _, err := Ask(ctx, s.Addr(), time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it gave up before its context ended: %v", err)
	}
}

func TestAskFindsAStranger(t *testing.T) {
	for wait, handler := range map[time.Duration]http.HandlerFunc{
		time.Hour:   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ready": true}`) },
		time.Minute: http.NotFound,
		0: func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "-ERR unknown command\r\n")
			conn.Close()
		},
	} {
		other := httptest.NewServer(handler)
		if r, err := Ask(t.Context(), other.Listener.Addr().String(), wait); r.Ready || !strings.Contains(fmt.Sprint(err), "is not confd") {
			t.Errorf("got %v, %v", r, err)
		}
		other.Close()
	}
}

func TestWildcardsMeanLoopback(t *testing.T) {
	_, port, _ := net.SplitHostPort(serve(t, fixed(status.Report{})).Addr())
	for _, host := range []string{"", "0.0.0.0", "[::]", " 127.0.0.1"} {
		if _, err := Ask(t.Context(), host+":"+port, 0); err != nil {
			t.Errorf("%q: got %v", host, err)
		}
	}
}
