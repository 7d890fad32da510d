//go:build !minimal || consul

package main

import (
	"context"
	"log/slog"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/consul"
	"github.com/confd/confd/internal/settings"
)

func init() {
	stores["consul"], stores["consul-services"] = consulOpener(consul.New), consulOpener(consul.NewServices)
}

func consulOpener(open func(consul.Config) (backends.Backend, error)) opener {
	return func(_ context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
		return open(consul.Config{
			Nodes: s.Nodes, Scheme: s.Scheme, Datacenter: s.Datacenter, Token: s.AuthToken, TokenFile: s.AuthTokenFile,
			Username: s.Username, Password: s.Password, PasswordFile: s.PasswordFile, ServiceHealth: s.ServiceHealth, Log: log,
			CAFile: s.ClientCAKeys, CertFile: s.ClientCert, KeyFile: s.ClientKey, Insecure: s.ClientInsecure,
		})
	}
}
