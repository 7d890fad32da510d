package testserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// EtcdVersions returns the versions of etcd that tests can run, oldest first.
func EtcdVersions() []string { return []string{"3.4", "3.7"} }

// EtcdOptions says how to run etcd. The zero value is the newest version without TLS.
type EtcdOptions struct {
	// Version is one of [EtcdVersions].
	Version string
	// CA, if set, turns on TLS. ClientCerts then demands a certificate from clients.
	CA          *CA
	ClientCerts bool
	// Flags are added to the command line, and override the helper's own.
	Flags []string
}

// Etcd is one member of an etcd cluster. Its Process is the one started last.
type Etcd struct {
	*Process
	// Addr is the "host:port" for clients, and URL the same with its scheme.
	Addr, URL string

	t       testing.TB
	program string
	args    []string
	dir     string
	tls     *tls.Config
	auth    bool
}

// StartEtcd starts a cluster of one and waits until it serves.
func StartEtcd(t testing.TB, o EtcdOptions) *Etcd {
	t.Helper()
	// With no peer to lose touch with, a short election is safe and starts sooner.
	o.Flags = append([]string{"--heartbeat-interval=10", "--election-timeout=100"}, o.Flags...)
	return StartEtcdCluster(t, 1, o)[0]
}

// StartEtcdCluster starts a cluster and waits until every member serves.
func StartEtcdCluster(t testing.TB, size int, o EtcdOptions) []*Etcd {
	t.Helper()
	members, peers := make([]*Etcd, size), make([]string, size)
	for i := range members {
		name, peer := fmt.Sprintf("m%d", i), "http://"+Addr(t)
		members[i], peers[i] = newEtcd(t, name, peer, o), name+"="+peer
	}
	for _, e := range members {
		e.args = append(e.args, "--initial-cluster="+strings.Join(peers, ","))
		e.Launch()
	}
	for _, e := range members {
		e.awaitReady()
	}
	return members
}

func newEtcd(t testing.TB, name, peer string, o EtcdOptions) *Etcd {
	t.Helper()
	if all := EtcdVersions(); o.Version == "" {
		o.Version = all[len(all)-1]
	}
	e := &Etcd{t: t, program: Program(t, "etcd-"+o.Version), Addr: Addr(t), dir: filepath.Join(t.TempDir(), "data")}
	e.URL = "http://" + e.Addr
	if o.CA != nil {
		cert := o.CA.Issue("etcd")
		e.URL, e.tls = "https://"+e.Addr, o.CA.Config("root")
		e.args = append(e.args, "--cert-file="+cert.CertFile, "--key-file="+cert.KeyFile)
		if o.ClientCerts {
			e.args = append(e.args, "--client-cert-auth", "--trusted-ca-file="+o.CA.File)
		}
	}
	e.args = append(e.args, "--name="+name, "--data-dir="+e.dir, "--bcrypt-cost=4",
		"--listen-client-urls="+e.URL, "--advertise-client-urls="+e.URL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer)
	e.args = append(e.args, o.Flags...)
	return e
}

// Launch starts a member that was stopped or killed, without waiting: it may lack a quorum.
func (e *Etcd) Launch() {
	e.t.Helper()
	e.Process = Start(e.t, e.program, e.args...)
}

// Start starts a member that was stopped or killed, and waits until it serves.
func (e *Etcd) Start() {
	e.t.Helper()
	e.Launch()
	e.awaitReady()
}

func (e *Etcd) awaitReady() {
	e.t.Helper()
	e.Await(func() error {
		return e.try(func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Get(ctx, "ready")
			return err
		})
	})
}

// Restart kills the member and starts it with its data.
func (e *Etcd) Restart() {
	e.t.Helper()
	e.Kill()
	e.Start()
}

// Wipe restarts a cluster of one with no data: same cluster ID, revision 1.
func (e *Etcd) Wipe() {
	e.t.Helper()
	e.Kill()
	check(e.t, os.RemoveAll(e.dir))
	e.auth = false
	e.Start()
}

// Backup restarts a cluster of one, copying its data in between. Calling
// restore, once, restarts it from that copy.
func (e *Etcd) Backup() (restore func()) {
	e.t.Helper()
	saved := filepath.Join(e.t.TempDir(), "data")
	e.Kill()
	check(e.t, os.Mkdir(saved, 0o700))
	check(e.t, os.CopyFS(saved, os.DirFS(e.dir)))
	e.Start()
	return func() {
		e.t.Helper()
		e.Kill()
		check(e.t, os.RemoveAll(e.dir))
		check(e.t, os.Rename(saved, e.dir))
		e.Start()
	}
}
