package etcd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

func (b *backend) Get(ctx context.Context, key string) (backends.Item, error) {
	s, page, err := b.reachKey(ctx, key)
	if err != nil {
		return backends.Item{}, err
	}
	item, _ := only(key, page)
	return item, b.release(ctx, s, nil)
}

func (b *backend) List(ctx context.Context, folder string, values bool) ([]backends.Item, error) {
	options := []clientv3.OpOption{clientv3.WithLimit(firstPage)}
	if !values {
		options = append(options, clientv3.WithKeysOnly())
	}
	rest := below(folder)
	next := func(ctx context.Context, s *session) (*pb.RangeResponse, error) {
		return s.page(ctx, folder, rest.get(options...))
	}
	s, page, err := reachBy(ctx, b, b.window, next)
	if err != nil {
		return nil, err
	}
	var items []backends.Item
	for ; err == nil; page, err = next(ctx, s) {
		for _, kv := range page.Kvs {
			item := backends.Item{Key: string(kv.Key)}
			if values {
				item.Value, item.Version = kv.Value, versionOf(kv.ModRevision, kv.Value)
			}
			items, rest.start = append(items, item), exactly(item.Key).end
		}
		if !page.More {
			return items, b.release(ctx, s, nil)
		}
	}
	return nil, b.release(ctx, s, err)
}

// Swap finds a member with a read, which may be repeated, and sends the write to that member alone.
func (b *backend) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	s, page, err := b.reachKey(ctx, key)
	if err != nil {
		return "", err
	}
	present, revision := only(key, page)
	reply := &clientv3.TxnResponse{}
	if present.Version == version {
		write := clientv3.OpDelete(key)
		if value != nil {
			write = clientv3.OpPut(key, string(value))
		}
		reply, err = s.txn(ctx, []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", revision)}, write)
	}
	switch err = b.release(ctx, s, denial(err, "write", path.Dir(key))); {
	case err != nil:
		return "", err
	case !reply.Succeeded:
		return "", backends.ErrConflict
	case value == nil:
		return "", nil
	}
	return versionOf(reply.Header.GetRevision(), value), nil
}

func (b *backend) reachKey(ctx context.Context, key string) (*session, *pb.RangeResponse, error) {
	return reachBy(ctx, b, b.window, func(ctx context.Context, s *session) (*pb.RangeResponse, error) {
		return s.page(ctx, path.Dir(key), exactly(key).get())
	})
}

// page makes one read in folder.
func (s *session) page(ctx context.Context, folder string, read clientv3.Op) (*pb.RangeResponse, error) {
	reply, err := s.get(ctx, read)
	if err != nil {
		return nil, denial(err, "read", folder)
	}
	return reply.Responses[0].GetResponseRange(), nil
}

// only returns key as a read of it has found it, and the revision of its last change. That is 0 if it is absent.
func only(key string, page *pb.RangeResponse) (backends.Item, int64) {
	if len(page.Kvs) == 0 {
		return backends.Item{Key: key}, 0
	}
	kv := page.Kvs[0]
	return backends.Item{Key: key, Value: kv.Value, Version: versionOf(kv.ModRevision, kv.Value)}, kv.ModRevision
}

// versionOf covers the value too, since a revision comes again after a wipe or a restore.
func versionOf(revision int64, value []byte) string {
	return fmt.Sprintf("%d-%.16x", revision, sha256.Sum256(value))
}

// denial names the missing right if err is for lack of one.
func denial(err error, right, folder string) error {
	if !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return err
	}
	return connect.Refusal("permission denied to %s; grant a role of the user readwrite access with --prefix %s, or change -username",
		right, below(folder).start)
}
