package testserver

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Object is an object of Kubernetes, or a part of one.
type Object = map[string]any

// Namespace is one test's part of a [Kubernetes].
type Namespace struct {
	Server *Kubernetes
	Name   string
	t      testing.TB
}

// Rule is one of a Role. Each field is a list of words, and no Names means all.
type Rule struct{ Verbs, Resources, Names string }

var apiGroups = map[string]string{
	"endpointslices": "discovery.k8s.io", "deployments": "apps", "roles": "rbac.authorization.k8s.io", "rolebindings": "rbac.authorization.k8s.io",
}

// Create makes the namespace, as is needed again after a wipe.
func (n *Namespace) Create() {
	n.t.Helper()
	check(n.t, n.Server.Call(http.MethodPost, "/api/v1/namespaces", Object{"metadata": Object{"name": n.Name}}, nil))
}

// Path returns that of a resource, such as "secrets".
func (n *Namespace) Path(resource string) string {
	if group := apiGroups[resource]; group != "" {
		return "/apis/" + group + "/v1/namespaces/" + n.Name + "/" + resource
	}
	return "/api/v1/namespaces/" + n.Name + "/" + resource
}

// Put merges fields into an object, which it makes if there is none. A nil field is removed.
func (n *Namespace) Put(resource, name string, fields Object) {
	n.t.Helper()
	err := n.Server.Call(http.MethodPatch, n.Path(resource)+"/"+name, fields, nil)
	if errors.Is(err, os.ErrNotExist) {
		whole, metadata := maps.Clone(fields), Object{"name": name}
		given, _ := fields["metadata"].(Object)
		maps.Copy(metadata, given)
		whole["metadata"] = metadata
		err = n.Server.Call(http.MethodPost, n.Path(resource), whole, nil)
	}
	check(n.t, err)
}

// PutData sets one key of a ConfigMap or a Secret.
func (n *Namespace) PutData(resource, name, key, value string) {
	n.t.Helper()
	if resource == "secrets" {
		n.Put(resource, name, Object{"data": Object{key: []byte(value)}})
	} else {
		n.Put(resource, name, Object{"data": Object{key: value}})
	}
}

// PutEndpoints gives a Service one slice, with these IPv4 addresses at port 8080.
func (n *Namespace) PutEndpoints(service string, addresses ...string) {
	n.t.Helper()
	endpoints := []Object{}
	for _, address := range addresses {
		endpoints = append(endpoints, Object{"addresses": []string{address}})
	}
	n.Put("endpointslices", service+"-1", Object{
		"metadata":    Object{"labels": Object{"kubernetes.io/service-name": service}},
		"addressType": "IPv4", "endpoints": endpoints, "ports": []Object{{"name": "http", "port": 8080}},
	})
}

// Delete removes an object.
func (n *Namespace) Delete(resource, name string) {
	n.t.Helper()
	check(n.t, n.Server.Call(http.MethodDelete, n.Path(resource)+"/"+name, nil, nil))
}

// Account makes a service account with these rights, and returns its name.
func (n *Namespace) Account(rules ...Rule) string {
	n.t.Helper()
	name := strings.ToLower("a" + rand.Text()[:10])
	n.Put("serviceaccounts", name, Object{})
	for _, rule := range rules {
		n.Grant(name, rule)
	}
	return name
}

// Grant gives an account one more right, and waits until that counts.
func (n *Namespace) Grant(account string, rule Rule) {
	n.t.Helper()
	role, resources := strings.ToLower("r"+rand.Text()[:10]), strings.Fields(rule.Resources)
	n.Put("roles", role, Object{"rules": []Object{{
		"apiGroups": []string{"", apiGroups["endpointslices"]}, "resources": resources,
		"verbs": strings.Fields(rule.Verbs), "resourceNames": strings.Fields(rule.Names),
	}}})
	n.Put("rolebindings", role, Object{
		"roleRef":  Object{"kind": "Role", "name": role},
		"subjects": []Object{{"kind": "ServiceAccount", "name": account}},
	})
	name, _, _ := strings.Cut(rule.Names, " ")
	n.AwaitRight(account, strings.Fields(rule.Verbs)[0], resources[0], name)
}

// AwaitRight waits until the server, which caches Roles, lets an account do something.
func (n *Namespace) AwaitRight(account, verb, resource, name string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		var review struct{ Status struct{ Allowed bool } }
		err := n.Server.Call(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", Object{"spec": Object{
			"user":               "system:serviceaccount:" + n.Name + ":" + account,
			"resourceAttributes": Object{"namespace": n.Name, "verb": verb, "group": apiGroups[resource], "resource": resource, "name": name},
		}}, &review)
		if err == nil && !review.Status.Allowed {
			err = fmt.Errorf("%s may not %s %s", account, verb, resource)
		}
		return err
	})
}

// Token returns a new one for a service account.
func (n *Namespace) Token(account string) string {
	n.t.Helper()
	var request struct{ Status struct{ Token string } }
	check(n.t, n.Server.Call(http.MethodPost, n.Path("serviceaccounts")+"/"+account+"/token", Object{"spec": Object{}}, &request))
	return request.Status.Token
}

// Kubeconfig returns a file that leads to this namespace, with that token, at the address of the server or of a proxy.
func (n *Namespace) Kubeconfig(addr, token string) string {
	n.t.Helper()
	file := filepath.Join(n.t.TempDir(), "kubeconfig")
	check(n.t, os.WriteFile(file, fmt.Appendf(nil, `current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
`, n.Name, addr, n.Server.CA.File, token), 0o600))
	return file
}
