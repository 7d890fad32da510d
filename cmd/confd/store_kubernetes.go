//go:build !minimal || kubernetes

package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/kubernetes"
	"github.com/confd/confd/internal/settings"
)

func init() { stores["kubernetes"] = openKubernetes }

func openKubernetes(_ context.Context, s settings.Store, _ *slog.Logger) (backends.Backend, error) {
	return kubernetes.New(kubernetes.Config{
		Kubeconfig: s.Kubeconfig, Kubeconfigs: os.Getenv("KUBECONFIG"), Namespace: s.Namespace, Selector: s.Selector,
		Pod: kubernetes.Pod{
			Host: os.Getenv("KUBERNETES_SERVICE_HOST"), Port: os.Getenv("KUBERNETES_SERVICE_PORT"),
			Account: "/var/run/secrets/kubernetes.io/serviceaccount",
		},
	})
}
