package vault

import (
	"errors"
	"net"
	"net/url"
	"os"
	"testing"
)

func TestAnOutageIsWordedWithoutTheLocalPort(t *testing.T) {
	reset := &net.OpError{
		Op: "read", Net: "tcp", Source: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 40001},
		Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8200}, Err: errors.New("connection reset"),
	}
	lookup := &net.DNSError{Name: "vault", Server: "127.0.0.1:53", Err: "read udp 127.0.0.1:40001->127.0.0.1:53: connection refused"}
	for _, c := range []struct {
		err  error
		want string
	}{
		{&net.OpError{Op: "dial", Err: lookup}, "its name does not resolve; check -node"},
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", errors.New("refused"))}, "refused; check -node, and that Vault is running"},
		{reset, "connection reset; check -node"},
		{&net.OpError{Op: "proxyconnect", Err: reset}, "connection reset; check -node"},
	} {
		if got := new(conn).unreachable(&url.Error{Op: "Get", URL: "http://vault/v1/app", Err: c.err}); got.Error() != c.want {
			t.Errorf("%v is worded %q, want %q", c.err, got, c.want)
		}
	}
}
