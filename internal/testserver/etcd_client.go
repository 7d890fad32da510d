package testserver

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	etcdRoot     = "root" // both the name and the password
	etcdTxnLimit = 128
)

// Do calls act with a client that has every right. After an error, as during an
// election, it calls it again.
func (e *Etcd) Do(act func(context.Context, *clientv3.Client) error) {
	e.t.Helper()
	e.Await(func() error { return e.try(act) })
}

// try makes a new client each time, which no restart or expired token can have spoiled.
func (e *Etcd) try(act func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience/6)
	defer cancel()
	redial := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second},
		MinConnectTimeout: Patience,
	})
	config := clientv3.Config{
		Endpoints: []string{e.URL}, TLS: e.tls, Context: ctx, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{redial},
	}
	if e.auth {
		config.Username, config.Password = etcdRoot, etcdRoot
	}
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return act(clientv3.WithRequireLeader(ctx), client)
}

// Txn makes the changes in one transaction and returns the revision after it.
func (e *Etcd) Txn(ops ...clientv3.Op) (revision int64) {
	e.t.Helper()
	e.Do(func(ctx context.Context, c *clientv3.Client) error {
		reply, err := c.Txn(ctx).Then(ops...).Commit()
		if err == nil {
			revision = reply.Header.Revision
		}
		return err
	})
	return revision
}

// Put sets one key.
func (e *Etcd) Put(key, value string) {
	e.t.Helper()
	e.Txn(clientv3.OpPut(key, value))
}

// PutAll sets keys, in one transaction for each 128 of them.
func (e *Etcd) PutAll(values map[string]string) {
	e.t.Helper()
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(values)), etcdTxnLimit) {
		var ops []clientv3.Op
		for _, key := range keys {
			ops = append(ops, clientv3.OpPut(key, values[key]))
		}
		e.Txn(ops...)
	}
}

// Delete removes up to 128 keys in one transaction.
func (e *Etcd) Delete(keys ...string) {
	e.t.Helper()
	var ops []clientv3.Op
	for _, key := range keys {
		ops = append(ops, clientv3.OpDelete(key))
	}
	e.Txn(ops...)
}

// Revision returns the store's revision.
func (e *Etcd) Revision() int64 {
	e.t.Helper()
	return e.Txn(clientv3.OpGet("any"))
}

// Compact drops all history before the present revision.
func (e *Etcd) Compact() {
	e.t.Helper()
	revision := e.Revision()
	e.Do(func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Compact(ctx, revision, clientv3.WithCompactPhysical())
		return err
	})
}

// AddUser adds a user who may read nothing yet, and turns on access control.
// In a cluster, go on acting through this member.
func (e *Etcd) AddUser(name, password string) {
	e.t.Helper()
	if !e.auth {
		e.addUser(etcdRoot, etcdRoot)
		e.Do(func(ctx context.Context, c *clientv3.Client) error { return errorOf(c.AuthEnable(ctx)) })
		e.auth = true
	}
	e.addUser(name, password)
}

// addUser gives the user a role of the same name.
func (e *Etcd) addUser(name, password string) {
	e.t.Helper()
	e.Do(func(ctx context.Context, c *clientv3.Client) error { return errorOf(c.UserAdd(ctx, name, password)) })
	e.Do(func(ctx context.Context, c *clientv3.Client) error { return errorOf(c.RoleAdd(ctx, name)) })
	e.Do(func(ctx context.Context, c *clientv3.Client) error { return errorOf(c.UserGrantRole(ctx, name, name)) })
}

// GrantKey lets the user read one key.
func (e *Etcd) GrantKey(user, key string) {
	e.t.Helper()
	e.grant(user, key, "", clientv3.PermRead)
}

// GrantPrefix lets the user read the keys that start with the text prefix.
func (e *Etcd) GrantPrefix(user, prefix string) {
	e.t.Helper()
	e.grant(user, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermRead)
}

// GrantWrite is GrantPrefix with the right to write too.
func (e *Etcd) GrantWrite(user, prefix string) {
	e.t.Helper()
	e.grant(user, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermReadWrite)
}

func (e *Etcd) grant(role, key, end string, right authpb.Permission_Type) {
	e.t.Helper()
	e.Do(func(ctx context.Context, c *clientv3.Client) error {
		return errorOf(c.RoleGrantPermission(ctx, role, key, end, clientv3.PermissionType(right)))
	})
}

func errorOf[T any](_ T, err error) error { return err }
