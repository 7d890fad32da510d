package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/confd/confd/resource/status"
)

func TestTableIsTheOneInTheDocs(t *testing.T) {
	now := time.Now()
	got := table(status.Report{Ready: true, Stores: []status.Store{{Name: "etcd", Connected: true}}, Resources: []status.Resource{
		{Name: "app", Dest: "/etc/app.conf", State: status.OK, LastSuccess: now.Add(-12 * time.Second), LastChange: now.Add(-80 * time.Hour)},
		{
			Name: "nginx", Dest: "/etc/nginx/nginx.conf", State: status.Failing, Step: status.Check, Error: "/etc/confd/conf.d/nginx.toml:6: check_cmd failed: exit status 1",
			LastSuccess: now.Add(-5 * time.Minute), Failures: map[status.Step]uint64{status.Check: 3},
		},
	}}, now)
	if !strings.Contains(read(t, "../../docs/monitoring.md"), "```\n"+got+"```") {
		t.Errorf("got\n%s", got)
	}
}

func TestTableEscapes(t *testing.T) {
	const odd, spelt = "é\t\x1b[2J\xff\u202e", `é\t\x1b[2J\xff\u202e`
	got := table(status.Report{
		Problems: []string{odd}, Stores: []status.Store{{Name: odd, Error: odd}},
		Resources: []status.Resource{{Name: odd, Dest: odd, State: status.Failing, Error: odd + "\nmore\n"}},
	}, time.Now())
	if strings.ContainsAny(got, "\t\x1b\u202e") || !utf8.ValidString(got) || !strings.Contains(got, "\n"+spelt+": "+spelt+"\n    more\nproblem: "+spelt) {
		t.Errorf("got %q", got)
	}
}

func TestPrintVerdict(t *testing.T) {
	healthy := status.Report{Ready: true, Resources: []status.Resource{{Name: "a", State: status.OK}}}
	for _, c := range []struct {
		report status.Report
		wait   time.Duration
		ok     bool
		text   string
	}{
		{healthy, 0, true, "Ready: 1 of 1"},
		{troubled(), 0, false, "store etcd: refused"},
		{troubled(), time.Hour, true, "unavailable, using the cache"},
		{status.Report{}, 300 * time.Millisecond, false, "Not ready"},
	} {
		var out strings.Builder
		ok, err := Print(t.Context(), serve(t, fixed(c.report)).Addr(), c.wait, &out)
		if ok != c.ok || err != nil || !strings.Contains(out.String(), c.text) {
			t.Errorf("got %v, %v and %q; want %v and %q", ok, err, &out, c.ok, c.text)
		}
	}
}

func TestPrintWaitsUntilReady(t *testing.T) {
	var asked atomic.Int32
	s := serve(t, Source{Report: func() status.Report { return status.Report{Ready: asked.Add(1) >= 3} }})
	if ok, err := Print(t.Context(), s.Addr(), time.Hour, io.Discard); !ok || err != nil || asked.Load() != 3 {
		t.Errorf("got %v, %v after %d requests", ok, err, asked.Load())
	}
}

func TestPrintWhileNothingListens(t *testing.T) {
	s := serve(t, Source{})
	s.Close()
	for _, wait := range []time.Duration{0, 50 * time.Millisecond} {
		if ok, err := Print(t.Context(), s.Addr(), wait, io.Discard); ok || !strings.Contains(fmt.Sprint(err), "cannot reach confd") {
			t.Errorf("got %v, %v", ok, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*pollEvery)
	defer cancel()
	if _, err := Print(ctx, s.Addr(), time.Hour, io.Discard); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it gave up before its context ended: %v", err)
	}
}

func TestPrintFindsAStranger(t *testing.T) {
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
		if ok, err := Print(t.Context(), other.Listener.Addr().String(), wait, io.Discard); ok || !strings.Contains(fmt.Sprint(err), "is not confd") {
			t.Errorf("got %v, %v", ok, err)
		}
		other.Close()
	}
}

func TestWildcardsMeanLoopback(t *testing.T) {
	_, port, _ := net.SplitHostPort(serve(t, fixed(status.Report{})).Addr())
	for _, host := range []string{"", "0.0.0.0", "[::]", " 127.0.0.1"} {
		if ok, err := Print(t.Context(), host+":"+port, 0, io.Discard); !ok || err != nil {
			t.Errorf("%q: got %v, %v", host, ok, err)
		}
	}
}
