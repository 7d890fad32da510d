package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// credentials reads the server's address and the credentials from their files, and returns the namespace that those name.
type credentials func() (_ *rest.Config, namespace string, _ error)

func (c Config) credentials() (credentials, error) {
	switch {
	case c.Kubeconfig != "":
		if _, err := os.Stat(c.Kubeconfig); err != nil {
			return nil, fmt.Errorf("-kubeconfig: %w", err)
		}
		return fromKubeconfig("-kubeconfig", []string{c.Kubeconfig}), nil
	case c.Kubeconfigs != "":
		return fromKubeconfig("KUBECONFIG", filepath.SplitList(c.Kubeconfigs)), nil
	case c.Pod.Host != "" && c.Pod.Port != "":
		return c.Pod.credentials, nil
	}
	return nil, errors.New("confd is not running in a pod, so the kubernetes backend needs -kubeconfig or KUBECONFIG")
}

// fromKubeconfig keeps to the first context that it finds, so that "kubectl config use-context" moves no daemon to another cluster.
func fromKubeconfig(setting string, files []string) credentials {
	var context string
	return func() (*rest.Config, string, error) {
		for _, file := range files {
			_, err := clientcmd.LoadFromFile(file)
			if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && !errors.Is(err, fs.ErrNotExist) {
				return nil, "", fmt.Errorf("%s: %w", setting, err)
			} else if err != nil && !unreadable { // The parser's error may quote a token.
				return nil, "", fmt.Errorf("%s: %s is not a valid kubeconfig; kubectl config view says why", setting, file)
			}
		}
		merged, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
		if err != nil {
			return nil, "", fmt.Errorf("%s cannot be loaded; kubectl config view says why", setting)
		}
		if context = cmp.Or(context, merged.CurrentContext); context == "" {
			return nil, "", fmt.Errorf("%s: there is no current-context in %s", setting, strings.Join(files, " or "))
		}
		chosen := clientcmd.NewNonInteractiveClientConfig(*merged, context, &clientcmd.ConfigOverrides{}, nil)
		config, err := chosen.ClientConfig()
		if err != nil {
			return nil, "", fmt.Errorf("%s: the context %q: %w", setting, context, err)
		}
		if config.ExecProvider != nil {
			config.ExecProvider.StdinUnavailable = true
		}
		namespace, _, err := chosen.Namespace()
		return config, namespace, err
	}
}

func (p Pod) credentials() (*rest.Config, string, error) {
	namespace, err := os.ReadFile(filepath.Join(p.Account, "namespace"))
	if err != nil {
		return nil, "", fmt.Errorf("the pod has no service account (%w); set automountServiceAccountToken: true, or give -kubeconfig", err)
	}
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(p.Host, p.Port),
		BearerTokenFile: filepath.Join(p.Account, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(p.Account, "ca.crt")},
	}, strings.TrimSpace(string(namespace)), nil
}
