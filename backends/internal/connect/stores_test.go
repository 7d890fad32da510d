package connect_test

import (
	"strings"
	"testing"

	"github.com/confd/confd/backends/consul"
	"github.com/confd/confd/backends/etcd"
	"github.com/confd/confd/backends/redis"
	"github.com/confd/confd/backends/vault"
	"github.com/confd/confd/backends/zookeeper"
)

func TestNoStoreShowsATokenInABadNode(t *testing.T) {
	nodes := []string{"ftp://a:1?token=s3cret"}
	errs := map[string]error{}
	_, errs["consul"] = consul.New(consul.Config{Nodes: nodes})
	_, errs["etcd"] = etcd.New(etcd.Config{Nodes: nodes})
	_, errs["redis"] = redis.New(redis.Config{Nodes: nodes})
	_, errs["vault"] = vault.New(vault.Config{Nodes: nodes})
	_, errs["zookeeper"] = zookeeper.New(zookeeper.Config{Nodes: nodes})
	for store, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "-node") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want an error that names -node and not the token", store, err)
		}
	}
}
