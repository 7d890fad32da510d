//go:build linux

package bench

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/confd/confd/internal/testserver"
)

// data is a store that holds /svc/sNNNN/eNN, and what must be rendered from it.
type data struct {
	b                   *testing.B
	store, addr         string
	services, endpoints int
	values              map[string]string
	// send writes in one transaction, over a connection that is already open.
	send   func(map[string]string) error
	writes int
	// cluster and token are for Kubernetes.
	cluster *testserver.Namespace
	token   string
}

func serviceName(i int) string { return fmt.Sprintf("s%04d", i) }

func key(service, endpoint int) string {
	return fmt.Sprintf("/svc/%s/e%02d", serviceName(service), endpoint)
}

func newData(b *testing.B, store string, services, endpoints int) *data {
	if *paths["confd"] == "" {
		b.Skip("run it with make bench")
	}
	d := &data{b: b, store: store, services: services, endpoints: endpoints, values: map[string]string{}}
	for s := range services {
		for e := range endpoints {
			d.values[key(s, e)] = fmt.Sprintf("10.%d.%d.%d:8080", s/250, s%250, e+1)
		}
	}
	d.start(store)
	return d
}

// start puts the values in a new store.
func (d *data) start(store string) {
	b := d.b
	switch d.store = store; store {
	case "redis":
		server := testserver.StartRedis(b, testserver.RedisOptions{})
		d.on(server.Addr, server.PutAll)
	case "zookeeper":
		server := testserver.StartZooKeeper(b)
		d.on(server.Addr, server.PutAll)
	case "etcd":
		d.onEtcd(testserver.StartEtcdCluster(b, 1, testserver.EtcdOptions{}))
	case "kubernetes":
		d.onKubernetes(testserver.StartKubernetes(b).Namespace(b))
	case "consul":
		server := testserver.StartConsul(b, testserver.ConsulOptions{ManyClients: true})
		server.PutAll(d.values)
		client, err := api.NewClient(&api.Config{Address: server.Addr})
		must(b, err)
		d.addr, d.send = server.Addr, func(values map[string]string) (err error) {
			for key, value := range values {
				_, err = client.KV().Put(&api.KVPair{Key: key[1:], Value: []byte(value)}, nil)
			}
			return err
		}
	}
}

func (d *data) on(addr string, put func(map[string]string)) {
	d.addr, d.send = addr, func(values map[string]string) error {
		// ZooKeeper takes no more than 1 MB at once.
		for keys := range slices.Chunk(slices.Sorted(maps.Keys(values)), 1000) {
			some := map[string]string{}
			for _, key := range keys {
				some[key] = values[key]
			}
			put(some)
		}
		return nil
	}
	must(d.b, d.send(d.values))
}

// proxied returns a new proxy to the store, and the address that leads through it.
func (d *data) proxied() (*testserver.Proxy, string) {
	if d.cluster != nil {
		proxy := testserver.NewProxy(d.b, d.cluster.Server.Addr)
		return proxy, d.cluster.Kubeconfig(proxy.Addr, d.token)
	}
	proxy := testserver.NewProxy(d.b, d.addr)
	return proxy, proxy.Addr
}

func (d *data) onEtcd(members []*testserver.Etcd) {
	members[0].PutAll(d.values)
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: addrs, Logger: zap.NewNop()})
	must(d.b, err)
	d.b.Cleanup(func() { client.Close() })
	d.addr, d.send = strings.Join(addrs, " "), func(values map[string]string) error {
		var ops []clientv3.Op
		for key, value := range values {
			ops = append(ops, clientv3.OpPut(key, value))
		}
		_, err := client.Txn(d.b.Context()).Then(ops...).Commit()
		return err
	}
}

// onKubernetes keeps each service in a ConfigMap. Its addr is a kubeconfig.
func (d *data) onKubernetes(n *testserver.Namespace) {
	d.cluster, d.token = n, n.Token(n.Account(testserver.Rule{Verbs: "list watch", Resources: "configmaps"}))
	d.addr = n.Kubeconfig(n.Server.Addr, d.token)
	d.send = func(values map[string]string) error {
		objects := map[string]testserver.Object{}
		for key, value := range values {
			name := path.Base(path.Dir(key))
			if objects[name] == nil {
				objects[name] = testserver.Object{}
			}
			objects[name][path.Base(key)] = value
		}
		for name, entries := range objects {
			n.Put("configmaps", name, testserver.Object{"data": entries})
		}
		return nil
	}
	must(d.b, d.send(d.values))
}

// change gives the first endpoint of n services, from first on, a new port.
func (d *data) change(first, n int) {
	d.writes++
	values := map[string]string{}
	for s := range n {
		k := key((first+s)%d.services, 0)
		d.values[k] = fmt.Sprintf("127.0.0.1:%d", 1000+d.writes)
		values[k] = d.values[k]
	}
	must(d.b, d.send(values))
}

func (d *data) upstream(service int) string {
	text := fmt.Sprintf("upstream %s {\n", serviceName(service))
	for e := range d.endpoints {
		text += "  server " + d.values[key(service, e)] + ";\n"
	}
	return text + "}\n"
}

// want returns the right content of the job's files, by name.
func (d *data) want(j job) map[string]string {
	files := map[string]string{}
	var all strings.Builder
	for s := range d.services {
		files[serviceName(s)] = d.upstream(s)
		all.WriteString(files[serviceName(s)])
	}
	if f := j.files[0]; f.service == "" && !f.each {
		return map[string]string{f.name: all.String()}
	}
	return files
}

// mesh is one file with every service, fleet a resource for each, and each one for_each.
func (d *data) mesh() job { return job{store: d.store, addr: d.addr, files: []file{{name: "mesh"}}} }

func (d *data) each() job {
	return job{store: d.store, addr: d.addr, files: []file{{name: "each", each: true}}}
}

func (d *data) fleet() job {
	j := job{store: d.store, addr: d.addr}
	for s := range d.services {
		j.files = append(j.files, file{name: serviceName(s), service: serviceName(s)})
	}
	return j
}
