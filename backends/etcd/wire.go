package etcd

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/confd/confd/backends/internal/connect"
)

// dial returns a client that speaks gRPC over one connection and no other.
func (b *backend) dial(ctx context.Context, n connect.Node) (*connect.Conn, *grpc.ClientConn, error) {
	wire, err := connect.Dial(ctx, n, b.silence, func() (*tls.Config, error) {
		config, err := b.files.Config()
		if err == nil {
			// Offering HTTP/1.1 too lets a server that is not etcd give itself away.
			config.ServerName, config.NextProtos = certifiedName(n), []string{"h2", "http/1.1"}
		}
		return config, err
	})
	if err != nil {
		return nil, nil, err
	}
	only, security, authority := connect.Once(wire), insecure.NewCredentials(), n.Addr
	if n.TLS {
		security = secured{security}
	}
	if n.Socket() {
		authority = n.Hostname()
	}
	client, err := grpc.NewClient("passthrough:///etcd",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return only() }),
		grpc.WithTransportCredentials(security), grpc.WithAuthority(authority),
		// A window that adapts would cost a ping for every event.
		grpc.WithStaticStreamWindowSize(pageBytes), grpc.WithStaticConnWindowSize(parallelReads*pageBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)))
	if err != nil {
		wire.Close()
	}
	return wire, client, err
}

// secured tells gRPC that the wire has TLS already. Requests then carry the
// scheme https, without which etcd ignores the name in a client's certificate.
type secured struct {
	credentials.TransportCredentials
}

func (secured) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
