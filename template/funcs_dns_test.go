package template

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
)

const zone = `web.example.com. A 192.0.2.9
web.example.com. A 192.0.2.10
web.example.com. AAAA 2001:db8::1
_http._tcp.example.com. SRV 1 5 80 b.example.com.
_http._tcp.example.com. SRV 2 5 8080 a.example.com.
_db._tcp.example.com. SRV 1 7 900 a.example.com.
_db._tcp.example.com. SRV 3 7 1000 a.example.com.
_db._tcp.example.com. SRV 2 9 1000 a.example.com.`

// serveDNS returns a resolver that reaches only a loopback server with this handler.
func serveDNS(t *testing.T, handler dns.HandlerFunc) resolver {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	started, done := make(chan struct{}), make(chan error)
	server := &dns.Server{PacketConn: conn, Handler: handler, NotifyStartedFunc: func() { close(started) }}
	go func() { done <- server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() {
		if err := errors.Join(server.Shutdown(), <-done); err != nil {
			t.Error(err)
		}
	})
	return resolver{server: conn.LocalAddr().String(), timeout: dnsTimeout}
}

func serveZone(t *testing.T) resolver {
	t.Helper()
	return serveDNS(t, func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
		reply.Authoritative = true
		for line := range strings.Lines(zone) {
			record, err := dns.NewRR(line)
			if err != nil {
				t.Error(err)
			} else if q, h := query.Question[0], record.Header(); h.Name == q.Name && h.Rrtype == q.Qtype {
				reply.Rcode, reply.Answer = dns.RcodeSuccess, append(reply.Answer, record)
			}
		}
		_ = w.WriteMsg(reply) // the client may have gone
	})
}

var lookups = []string{
	`{{lookupIP "web.example.com."}}`, `{{lookupIPV4 "web.example.com."}}`, `{{lookupIPV6 "web.example.com."}}`,
	`{{lookupSRV "http" "tcp" "example.com."}}`, `{{getHostByName "web.example.com."}}`,
}

func TestLookups(t *testing.T) {
	server := serveZone(t)
	in := Input{Hint: func(message string) { t.Errorf("hinted: %s", message) }}
	for source, want := range map[string]string{
		`{{range lookupSRV "db" "tcp" "example.com."}}{{.Port}}/{{.Priority}}/{{.Weight}} {{end}}`: "1000/2/9 1000/3/7 900/1/7 ",
		`{{index (lookupSRV "" "" "_http._tcp.example.com.") 0}}`:                                  "{a.example.com. 8080 2 5}",
		`{{printf "%#v %#v" (lookupIP "no.example.com.") (lookupSRV "no" "tcp" "example.com.")}}`:  "[]string(nil) []*net.SRV{}",
		`{{lookupIPV4 "::ffff:1.2.3.4"}} {{lookupIPV4 "::1"}} {{lookupIPV6 "fe80::1%lo"}}`:         "[1.2.3.4] [] [fe80::1]",
	} {
		tmpl := compile(t, source)
		tmpl.resolver = server
		wantOutput(t, tmpl, in, want)
	}
}

func TestLookupDeadline(t *testing.T) {
	silent := serveDNS(t, func(dns.ResponseWriter, *dns.Msg) {})
	silent.timeout = 20 * time.Millisecond
	for _, source := range lookups {
		tmpl := compile(t, source)
		tmpl.resolver = silent
		wantError(t, tmpl, Input{}, "did not answer in time")
	}
}

// answering gives a query of type A an address, if withA, and any other this code and no record.
func answering(t *testing.T, code int, withA bool) resolver {
	return serveDNS(t, func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, code)
		reply.Authoritative = true
		if q := query.Question[0]; withA && q.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}
			reply.Rcode, reply.Answer = dns.RcodeSuccess, []dns.RR{&dns.A{Hdr: header, A: net.IPv4(192, 0, 2, 1)}}
		}
		_ = w.WriteMsg(reply) // the client may have gone
	})
}

func TestFailedLookupFailsTheRender(t *testing.T) {
	on := func(server resolver, source string) *Template {
		tmpl := compile(t, source)
		tmpl.resolver = server
		return tmpl
	}
	for _, code := range []int{dns.RcodeServerFailure, dns.RcodeRefused} {
		server := answering(t, code, false)
		for _, source := range lookups {
			wantError(t, on(server, source), Input{}, `example.com." failed, because the name server answered with an error`)
		}
		wantError(t, on(server, `{{lookupIP (getv "/host")}}`), input("/host", "hunter2.test."), `the lookup of "***" failed`)

		half := answering(t, code, true)
		wantError(t, on(half, `{{lookupIP "web.test."}}`), Input{}, "answered with an error")
		wantOutput(t, on(half, `{{lookupIPV4 "web.test."}}`), Input{}, "[192.0.2.1]")
	}
	for _, code := range []int{dns.RcodeNameError, dns.RcodeSuccess} {
		server := answering(t, code, false)
		wantOutput(t, on(server, strings.Join(lookups[:4], "")), Input{}, "[][][][]")
		wantOutput(t, on(answering(t, code, true), `{{lookupIP "web.test."}}{{lookupIPV6 "web.test."}}`), Input{}, "[192.0.2.1][]")
	}
}

func TestCancelledLookupIsNotAnEmptyList(t *testing.T) {
	for _, source := range lookups {
		ctx, cancel := context.WithCancel(t.Context())
		tmpl := compile(t, source)
		tmpl.resolver = serveDNS(t, func(dns.ResponseWriter, *dns.Msg) { cancel() })
		if got, err := tmpl.Render(ctx, Input{}); got != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
		cancel()
	}
}
