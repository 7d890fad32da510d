//go:build !minimal || etcd

package main

import (
	"context"
	"log/slog"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/etcd"
	"github.com/confd/confd/internal/settings"
)

func init() {
	stores["etcd"], stores["etcdv3"] = openEtcd, openEtcd
}

func openEtcd(_ context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
	return etcd.New(etcd.Config{
		Nodes: s.Nodes, Scheme: s.Scheme, Username: s.Username, Password: s.Password, PasswordFile: s.PasswordFile, Log: log,
		CAFile: s.ClientCAKeys, CertFile: s.ClientCert, KeyFile: s.ClientKey, Insecure: s.ClientInsecure,
	})
}
