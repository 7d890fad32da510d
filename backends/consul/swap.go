package consul

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/keypath"
)

func (b *backend) Get(ctx context.Context, key string) (backends.Item, error) {
	s, pair, err := b.connectToKey(ctx, key)
	if err != nil {
		return backends.Item{}, err
	}
	s.close()
	return itemOf(key, pair), nil
}

func (b *backend) List(ctx context.Context, folder string, values bool) ([]backends.Item, error) {
	s, _, err := b.connectToKey(ctx, inside(folder))
	if err != nil {
		return nil, err
	}
	defer s.close()
	items, err := s.items(ctx, folder, values)
	return items, s.blame(err)
}

// Swap finds an agent with a read, which may be repeated, and sends the write to that agent alone.
func (b *backend) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	s, pair, err := b.connectToKey(ctx, key)
	if err != nil {
		return "", err
	}
	defer s.close()
	if itemOf(key, pair).Version != version {
		return "", backends.ErrConflict
	}
	if pair == nil && value == nil {
		return "", nil
	}
	version, err = s.replace(ctx, key, pair, value)
	if errors.Is(err, backends.ErrConflict) {
		return "", err
	}
	return version, s.blame(err)
}

// connectToKey returns a session with the first agent that answers a read of key, and the pair or nil.
func (b *backend) connectToKey(ctx context.Context, key string) (*session, *api.KVPair, error) {
	var pairs sync.Map // by session, unless denied
	s, err := b.connectBy(ctx, func(ctx context.Context, s *session) error {
		var pair *api.KVPair
		_, err := s.call(ctx, query{consistent: true}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
			pair, meta, err = s.client.KV().Get(key, o)
			return meta, err
		})
		if err == nil {
			pairs.Store(s, pair)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	pair, allowed := pairs.Load(s)
	if !allowed {
		s.close()
		return nil, nil, s.blame(s.lacks("read", path.Dir(key)))
	}
	return s, pair.(*api.KVPair), nil
}

func (s *session) items(ctx context.Context, folder string, values bool) ([]backends.Item, error) {
	token, err := s.readToken()
	if err != nil {
		return nil, err
	}
	var items []backends.Item
	meta, err := s.call(ctx, query{token: token, consistent: true}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
		if !values {
			names, meta, err := s.client.KV().Keys(keypath.Folder(folder), "", o)
			for _, name := range names {
				items = append(items, backends.Item{Key: "/" + name})
			}
			return meta, err
		}
		pairs, meta, err := s.client.KV().List(keypath.Folder(folder), o)
		for _, pair := range pairs {
			items = append(items, itemOf("/"+pair.Key, pair))
		}
		return meta, err
	})
	if err == nil { // The rules may have changed since the first check.
		_, err = s.exists(ctx, token, inside(folder))
	}
	if isDenied(err) || err == nil && meta.ResultsFilteredByACLs {
		return nil, s.lacks("list all keys", folder)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(items, func(item backends.Item) bool { return strings.HasSuffix(item.Key, "/") }), nil // folders' markers
}

// replace writes key if it is still as in old. It takes a transaction, because a plain write
// does not tell the new index, and a plain delete also succeeds if another has come first.
func (s *session) replace(ctx context.Context, key string, old *api.KVPair, value []byte) (string, error) {
	check, write := &api.KVTxnOp{Verb: api.KVCheckNotExists, Key: key[1:]}, &api.KVTxnOp{Verb: api.KVSet, Key: key[1:], Value: value}
	if old != nil {
		check.Verb, check.Index = api.KVCheckIndex, old.ModifyIndex
		// A write that changes nothing keeps the old index, yet Consul 1.7 answers with a new one.
		write.Flags = old.Flags + 1
	}
	if value == nil {
		write.Verb = api.KVDelete
	}
	var made bool
	var reply *api.TxnResponse
	_, err := s.call(ctx, query{}, func(o *api.QueryOptions) (_ *api.QueryMeta, err error) {
		made, reply, _, err = s.client.Txn().Txn(api.TxnOps{{KV: check}, {KV: write}}, o)
		return &api.QueryMeta{LastIndex: 1}, err // The reply has no index, so its content must show that it is Consul's.
	})
	switch {
	case err != nil:
		return "", err
	case made && len(reply.Results) > 0 && reply.Results[len(reply.Results)-1].KV != nil:
		if value == nil {
			return "", nil
		}
		return versionOf(reply.Results[len(reply.Results)-1].KV.ModifyIndex, value), nil
	case made || len(reply.Errors) == 0:
		return "", errNotConsul
	}
	switch failure := reply.Errors[0]; {
	case strings.Contains(failure.What, "Permission denied"):
		return "", s.lacks("write", path.Dir(key))
	case failure.OpIndex == 0:
		return "", backends.ErrConflict
	}
	return "", errors.New("it refused a write; check that server's log")
}

// keepStatus turns a failed transaction into the error that the library gives for
// other requests. For this one, it would quote the reply and drop the status.
func keepStatus(reply *http.Response) error {
	if !strings.HasSuffix(reply.Request.URL.Path, "/v1/txn") || reply.StatusCode < http.StatusBadRequest || reply.StatusCode == http.StatusConflict {
		return nil
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 4<<10))
	return api.StatusError{Code: reply.StatusCode, Body: string(body)}
}

func itemOf(key string, pair *api.KVPair) backends.Item {
	if pair == nil {
		return backends.Item{Key: key}
	}
	return backends.Item{Key: key, Value: pair.Value, Version: versionOf(pair.ModifyIndex, pair.Value)}
}

// versionOf covers the value too, since an index comes again after a wipe or a restore.
func versionOf(index uint64, value []byte) string {
	return fmt.Sprintf("%d-%.16x", index, sha256.Sum256(value))
}

func (s *session) lacks(right, folder string) error {
	if !s.token.Given() {
		return s.denial(folder)
	}
	return connect.Refusal(`permission denied to %s; give the token of -auth-token the policy "write" for key_prefix %q`, right, keypath.Folder(folder)[1:])
}
