package testserver

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// ZooKeeper is a standalone server. Its Process is the one started last.
type ZooKeeper struct {
	*Process
	// Addr is the "host:port" for clients.
	Addr string
	// Client may do what anyone may. It is replaced at each start.
	Client *zk.Conn

	t            testing.TB
	config, data string
}

// StartZooKeeper starts a server and waits until it serves.
func StartZooKeeper(t testing.TB) *ZooKeeper {
	t.Helper()
	port, dir := Port(t), t.TempDir()
	z := &ZooKeeper{t: t, Addr: loopback(port), config: filepath.Join(dir, "zoo.cfg"), data: filepath.Join(dir, "data")}
	check(t, os.WriteFile(z.config, fmt.Appendf(nil, `dataDir=%s
clientPort=%d
clientPortAddress=127.0.0.1
tickTime=200
maxSessionTimeout=120000
maxClientCnxns=0
forceSync=no
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=srvr,cons
`, z.data, port), 0o600))
	z.Start()
	return z
}

// Start starts a server that was killed, and waits until it serves.
func (z *ZooKeeper) Start() {
	z.t.Helper()
	z.Process = Start(z.t, Program(z.t, "zookeeper"), z.config)
	z.Await(func() error {
		if !strings.Contains(z.Ask("srvr"), "Mode") {
			return errors.New("ZooKeeper does not serve")
		}
		return nil
	})
	client, events, err := zk.Connect([]string{z.Addr}, Patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(z.t, err)
	z.Client = client
	z.t.Cleanup(func() {
		client.Close()
		for range events { //nolint:revive // It is closed when the client has stopped.
		}
	})
}

// Ask returns the answer to a four-letter command, or as much of it as came.
func (z *ZooKeeper) Ask(command string) string {
	conn, err := net.Dial("tcp", z.Addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second)) // A starting server may never answer.
	fmt.Fprint(conn, command)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// Wipe restarts the server with no data.
func (z *ZooKeeper) Wipe() {
	z.t.Helper()
	z.Client.Close()
	z.Kill()
	check(z.t, os.RemoveAll(z.data))
	z.Start()
}

// Restart kills the server and starts it with its data.
func (z *ZooKeeper) Restart() {
	z.t.Helper()
	z.Client.Close()
	z.Kill()
	z.Start()
}

// Backup copies the server's data. Calling restore, once, restarts it from that copy.
func (z *ZooKeeper) Backup() (restore func()) {
	z.t.Helper()
	saved := filepath.Join(z.t.TempDir(), "data")
	check(z.t, os.CopyFS(saved, os.DirFS(z.data)))
	return func() {
		z.t.Helper()
		z.Client.Close()
		z.Kill()
		check(z.t, os.RemoveAll(z.data))
		check(z.t, os.Rename(saved, z.data))
		z.Start()
	}
}

// PutAll sets keys such as "/app/db/host" and makes their parents, in one transaction.
func (z *ZooKeeper) PutAll(values map[string]string) {
	z.t.Helper()
	var ops []any
	found, made := map[string]bool{"/": true}, map[string]bool{}
	var ensure func(string)
	ensure = func(node string) {
		if found[node] || made[node] {
			return
		}
		if ensure(path.Dir(node)); !made[path.Dir(node)] {
			exists, _, err := z.Client.Exists(node)
			check(z.t, err)
			found[node] = exists
		}
		if !found[node] {
			made[node], ops = true, append(ops, &zk.CreateRequest{Path: node, Acl: zk.WorldACL(zk.PermAll)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		ensure(key)
		ops = append(ops, &zk.SetDataRequest{Path: key, Data: []byte(values[key]), Version: -1})
	}
	check(z.t, errorOf(z.Client.Multi(ops...)))
}

// Delete removes leaves, and the parents that this would turn into leaves.
func (z *ZooKeeper) Delete(keys ...string) {
	z.t.Helper()
	for _, node := range keys {
		var ops []any
		for alone := true; alone && node != "/"; node = path.Dir(node) {
			ops = append(ops, &zk.DeleteRequest{Path: node, Version: -1})
			_, parent, err := z.Client.Exists(path.Dir(node))
			check(z.t, err)
			alone = parent.NumChildren == 1
		}
		check(z.t, errorOf(z.Client.Multi(ops...)))
	}
}

// Clear removes every node but ZooKeeper's own.
func (z *ZooKeeper) Clear() {
	z.t.Helper()
	var ops []any
	var empty func(string)
	empty = func(parent string) {
		children, _, err := z.Client.Children(parent)
		check(z.t, err)
		for _, child := range children {
			if node := path.Join(parent, child); node != "/zookeeper" {
				empty(node)
				ops = append(ops, &zk.DeleteRequest{Path: node, Version: -1})
			}
		}
	}
	if empty("/"); len(ops) > 0 {
		check(z.t, errorOf(z.Client.Multi(ops...)))
	}
}
