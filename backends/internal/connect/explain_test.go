package connect

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
)

func TestAnOutageIsWordedWithoutWhatChanges(t *testing.T) {
	reset := &net.OpError{
		Op: "read", Net: "tcp", Source: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 40001},
		Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8200}, Err: errors.New("connection reset"),
	}
	lookup := &net.DNSError{Name: "a", Server: "127.0.0.1:53", Err: "read udp 127.0.0.1:40001->127.0.0.1:53: connection refused"}
	node, _ := web.Parse("a", false)
	for _, c := range []struct {
		err  error
		want string
	}{
		{&net.OpError{Op: "dial", Err: lookup}, "its name does not resolve; check -node"},
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", errors.New("refused"))}, "refused; check -node, and that Web is running"},
		{&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, "no answer; check -node"},
		{reset, "the connection was lost"},
		{io.ErrUnexpectedEOF, "the connection was lost"},
		{&net.OpError{Op: "proxyconnect", Err: reset}, "the proxy cannot be reached"},
		{http.ErrSchemeMismatch, "the server does not speak TLS; drop TLS"},
		{errors.New(`malformed HTTP response "40001"`), "the server does not speak HTTP"},
		{errors.New("something else"), "something else"},
	} {
		got := node.Explain(&url.Error{Op: "Get", URL: "http://a/?index=40001", Err: c.err}).Error()
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, "40001") {
			t.Errorf("%v is worded %q, want %q", c.err, got, c.want)
		}
	}
}
