package testserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
)

const (
	consulRoot     = "root-token"
	consulTxnLimit = 64
)

// ConsulOptions says how to run Consul. The zero value lets anyone do anything.
type ConsulOptions struct {
	// ACL denies all that no token allows. ListPolicy also makes a recursive read need "list".
	ACL, ListPolicy bool
	// CA, if set, adds a port with TLS that demands a certificate from clients.
	CA *CA
	// OnDisk keeps the data through a Restart. Such a server takes seconds to elect itself.
	OnDisk bool
	// Leaderless makes a server that waits for peers for ever.
	Leaderless bool
	// ManyClients lifts the limit of 200 connections from one address.
	ManyClients bool
}

// Consul is a server that by default keeps its data in memory. Its Process is the one started last.
type Consul struct {
	*Process
	// Addr is the "host:port" for plain HTTP, and TLSAddr that for HTTPS.
	Addr, TLSAddr string
	// Client has every right.
	Client *api.Client

	t    testing.TB
	args []string
}

// StartConsul starts a server and waits until it serves.
func StartConsul(t testing.TB, o ConsulOptions) *Consul {
	t.Helper()
	port := Port(t)
	c := &Consul{t: t, Addr: loopback(port)}
	c.args = []string{
		"agent", "-bind=127.0.0.1", "-client=127.0.0.1", "-node=test", "-log-level=warn", "-serf-wan-port=-1", "-dns-port=-1",
		fmt.Sprint("-http-port=", port), fmt.Sprint("-server-port=", Port(t)), fmt.Sprint("-serf-lan-port=", Port(t)),
		"-hcl=disable_update_check=true ports{grpc=-1} connect{enabled=false}",
	}
	if consulHasTLSPortForGRPC(t) {
		c.args = append(c.args, "-hcl=ports{grpc_tls=-1}")
	}
	if o.ManyClients {
		c.args = append(c.args, "-hcl=limits{http_max_conns_per_client=10000}")
	}
	if o.ACL {
		c.args = append(c.args, fmt.Sprintf(`-hcl=primary_datacenter="dc1" acl{enabled=true default_policy="deny" enable_key_list_policy=%t tokens{master=%q}}`,
			o.ListPolicy, consulRoot))
	}
	if o.CA != nil {
		cert, port := o.CA.Issue("consul"), Port(t)
		c.TLSAddr = loopback(port)
		c.args = append(c.args, fmt.Sprintf("-hcl=ports{https=%d} verify_incoming_https=true ca_file=%q cert_file=%q key_file=%q",
			port, o.CA.File, cert.CertFile, cert.KeyFile))
	}
	var err error
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}
	c.Client, err = api.NewClient(&api.Config{Scheme: "http", Address: c.Addr, Token: consulRoot, HttpClient: client})
	check(t, err)
	if o.Leaderless {
		c.Process = Start(t, consulProgram(t), append(c.args,
			"-server", "-bootstrap-expect=3", "-data-dir="+t.TempDir(), `-hcl=performance{rpc_hold_timeout="50ms"}`)...)
		c.Await(func() error { return errorOf(c.Client.Status().Leader()) })
		return c
	}
	if o.OnDisk {
		c.args = append(c.args, "-server", "-bootstrap", "-data-dir="+t.TempDir(), "-hcl=performance{raft_multiplier=1}")
	} else {
		c.args = append(c.args, "-dev")
	}
	c.start()
	return c
}

// consulProgram lets TEST_CONSUL give the full path of another version to test.
func consulProgram(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TEST_CONSUL"); path != "" {
		return path
	}
	return Program(t, "consul")
}

// consulHasTLSPortForGRPC reports whether it is 1.14 or later. Earlier ones refuse the setting that closes that port.
func consulHasTLSPortForGRPC(t testing.TB) bool {
	t.Helper()
	if os.Getenv("TEST_CONSUL") == "" {
		return false
	}
	text, err := exec.CommandContext(t.Context(), consulProgram(t), "version").Output()
	check(t, err)
	var major, minor int
	check(t, errorOf(fmt.Sscanf(string(text), "Consul v%d.%d", &major, &minor)))
	return major > 1 || minor >= 14
}

func (c *Consul) start() {
	c.t.Helper()
	c.Process = Start(c.t, consulProgram(c.t), c.args...)
	c.Await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), Patience/6)
		defer cancel()
		return errorOf(c.Client.KV().Delete("ready", new(api.WriteOptions).WithContext(ctx)))
	})
}

// Wipe restarts a server that is not OnDisk, and so with no data.
func (c *Consul) Wipe() {
	c.t.Helper()
	c.Restart()
}

// Restart kills the server and starts it.
func (c *Consul) Restart() {
	c.t.Helper()
	c.Kill()
	c.start()
}

// Backup takes a snapshot. Calling restore loads it into the running server.
func (c *Consul) Backup() (restore func()) {
	c.t.Helper()
	snapshot, _, err := c.Client.Snapshot().Save(nil)
	check(c.t, err)
	defer snapshot.Close()
	saved, err := io.ReadAll(snapshot)
	check(c.t, err)
	return func() {
		c.t.Helper()
		check(c.t, c.Client.Snapshot().Restore(nil, bytes.NewReader(saved)))
	}
}

// PutAll sets keys such as "/app/db/host", in one transaction for each 64 of them.
func (c *Consul) PutAll(values map[string]string) {
	c.t.Helper()
	c.txn(api.KVSet, slices.Sorted(maps.Keys(values)), values)
}

// Delete removes keys, in one transaction for each 64 of them.
func (c *Consul) Delete(keys ...string) {
	c.t.Helper()
	c.txn(api.KVDelete, keys, nil)
}

func (c *Consul) txn(verb api.KVOp, keys []string, values map[string]string) {
	c.t.Helper()
	for keys := range slices.Chunk(keys, consulTxnLimit) {
		var ops api.TxnOps
		for _, key := range keys {
			ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: verb, Key: strings.TrimPrefix(key, "/"), Value: []byte(values[key])}})
		}
		ok, reply, _, err := c.Client.Txn().Txn(ops, nil)
		check(c.t, err)
		if !ok {
			c.t.Fatalf("Consul refused a transaction: %s", reply.Errors[0].What)
		}
	}
}

// NewToken returns a token with a policy of these rules, and a way to replace them.
func (c *Consul) NewToken(rules string) (token string, setRules func(string)) {
	c.t.Helper()
	acl := c.Client.ACL()
	var policy *api.ACLPolicy
	// A new server takes a moment to leave its legacy mode.
	c.Await(func() error {
		others, _, err := acl.PolicyList(nil)
		if err == nil {
			policy, _, err = acl.PolicyCreate(&api.ACLPolicy{Name: fmt.Sprint("p", len(others)), Rules: rules}, nil)
		}
		return err
	})
	made, _, err := acl.TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	check(c.t, err)
	return made.SecretID, func(rules string) {
		c.t.Helper()
		policy.Rules = rules
		_, _, err := acl.PolicyUpdate(policy, nil)
		check(c.t, err)
	}
}

// Register puts an instance, with one check of this status and output, on a node at 127.0.0.9.
func (c *Consul) Register(node string, service api.AgentService, status, output string) {
	c.t.Helper()
	// The library's own types send fields that this server does not know.
	check(c.t, errorOf(c.Client.Raw().Write("/v1/catalog/register", map[string]any{
		"Node": node, "Address": "127.0.0.9",
		"Service": map[string]any{
			"Service": service.Service, "ID": service.ID, "Address": service.Address, "Port": service.Port, "Tags": service.Tags, "Meta": service.Meta,
		},
		"Check": map[string]any{"CheckID": "check:" + service.ID, "Name": "check", "ServiceID": service.ID, "Status": status, "Output": output},
	}, nil, nil)))
}

// Deregister removes an instance.
func (c *Consul) Deregister(node, id string) {
	c.t.Helper()
	check(c.t, errorOf(c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: node, ServiceID: id}, nil)))
}
