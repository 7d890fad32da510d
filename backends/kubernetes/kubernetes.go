// Package kubernetes reads the ConfigMaps, the Secrets and the ready endpoints of one namespace.
package kubernetes

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/confd/confd/backends"
)

// Config says which cluster to read. The first that is set of Kubeconfig, Kubeconfigs and Pod is used.
type Config struct {
	Kubeconfig string
	// Kubeconfigs is a list of files to merge, as in KUBECONFIG.
	Kubeconfigs string
	Pod         Pod
	// Namespace defaults to the context's or the pod's.
	Namespace string
	// Selector narrows every kind by label.
	Selector string
}

// Pod is what the kubelet gives a container: the API server's address, and the folder of its service account.
type Pod struct{ Host, Port, Account string }

type backend struct {
	*api
	selector string
	// services has the names of those that have been seen with a slice.
	services sync.Map
}

// New returns a backend that is also a [backends.Watcher] and a [backends.Swapper]. It does not connect.
func New(c Config) (backends.Backend, error) {
	selector, err := labels.Parse(c.Selector)
	if err != nil {
		return nil, fmt.Errorf("-selector is not a valid label selector, such as app=web,tier!=test: %w", err)
	}
	a, err := newAPI(c)
	if err != nil {
		return nil, err
	}
	return &backend{api: a, selector: selector.String()}, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	s, err := b.survey(ctx, prefixes, b.load)
	if err != nil {
		return backends.State{}, err
	}
	return s.state(), ctx.Err()
}
