//go:build !minimal || vault

package main

import (
	"context"
	"log/slog"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/vault"
	"github.com/confd/confd/internal/settings"
)

func init() { stores["vault"] = openVault }

func openVault(_ context.Context, s settings.Store, log *slog.Logger) (backends.Backend, error) {
	return vault.New(vault.Config{
		Nodes: s.Nodes, Scheme: s.Scheme, Namespace: s.Namespace, Placeholders: s.Looking, Log: log,
		AuthType: s.AuthType, AuthPath: s.Path, Token: s.AuthToken, TokenFile: s.AuthTokenFile,
		RoleID: s.RoleID, SecretID: s.SecretID, SecretIDFile: s.SecretIDFile, AppID: s.AppID, UserID: s.UserID,
		Username: s.Username, Password: s.Password, PasswordFile: s.PasswordFile,
		CAFile: s.ClientCAKeys, CertFile: s.ClientCert, KeyFile: s.ClientKey, Insecure: s.ClientInsecure,
	})
}
