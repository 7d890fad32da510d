package settings

import (
	"cmp"
	"slices"

	"github.com/confd/confd/backends"
)

// Kind is what is known of a store even in a build that leaves it out.
type Kind struct {
	Name, Help string
	// Watches says that it tells of changes. Any other is polled.
	Watches bool
	// Swaps says that it can keep the record of a rollout.
	Swaps bool
	// Issues says that it serves pkiCert.
	Issues bool
	// Live has the folders that a rollout never holds back.
	Live []string
	// Secret says that it is cached only when asked, and OfMachine that it never is:
	// what a machine says of itself must not outlive it in an image.
	Secret, OfMachine bool
	// Secrecy says which of its values are known to be secrets.
	Secrecy backends.Secrecy
	Place   Place
	// alias is the store that it is another name for, and tag the build tag if that is not its name.
	alias, tag string
	// ambient lists the variables through which its library learns where the data is.
	ambient []string
}

// Place is where a store is found.
type Place int

const (
	// Elsewhere is at an address that seldom has to be given, as for a plugin.
	Elsewhere Place = iota
	// Local is on this machine.
	Local
	// Server is at the address that -node gives.
	Server
	// AWS is where its region says.
	AWS
	// Cluster is where a kubeconfig or the pod says.
	Cluster
)

var (
	consulVariables = []string{"CONSUL_HTTP_ADDR", "CONSUL_NAMESPACE", "CONSUL_PARTITION"}
	vaultVariables  = []string{"VAULT_ADDR", "VAULT_AGENT_ADDR", "VAULT_NAMESPACE"}
	kubeVariables   = []string{"KUBECONFIG", "KUBERNETES_SERVICE_HOST"}
	awsVariables    = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL"}
)

var kinds = []Kind{
	{Name: "etcd", Help: "etcd, by its v3 API", Watches: true, Swaps: true, Place: Server},
	{Name: "etcdv3", Help: "another name for etcd", Watches: true, Swaps: true, Place: Server, alias: "etcd"},
	{Name: "consul", Help: "Consul's key-value store", Watches: true, Swaps: true, Place: Server, ambient: consulVariables},
	{Name: "consul-services", Help: "the healthy instances of Consul's services", Watches: true, Place: Server, tag: "consul", ambient: consulVariables},
	{Name: "redis", Help: "Redis strings and hashes", Watches: true, Swaps: true, Place: Server},
	{Name: "vault", Help: "Vault secrets", Issues: true, Secret: true, Secrecy: backends.AllSecret, Place: Server, ambient: vaultVariables},
	{Name: "zookeeper", Help: "ZooKeeper nodes", Watches: true, Place: Server},
	{Name: "kubernetes", Help: "ConfigMaps, Secrets and the endpoints of Services", Watches: true, Swaps: true, Secrecy: backends.SomeSecret, Place: Cluster, ambient: kubeVariables,
		Live: []string{"/secrets", "/services"}},
	{Name: "ssm", Help: "AWS Systems Manager parameters", Secret: true, Secrecy: backends.SomeSecret, Place: AWS, ambient: awsVariables},
	{Name: "dynamodb", Help: "a DynamoDB table", Place: AWS, ambient: awsVariables},
	{Name: "secretsmanager", Help: "AWS Secrets Manager", Secret: true, Secrecy: backends.AllSecret, Place: AWS, ambient: awsVariables},
	{Name: "file", Help: "YAML, JSON, TOML and .env files", Watches: true, Place: Local},
	{Name: "dir", Help: "a directory with one file for each value", Watches: true, Secret: true, Secrecy: backends.AllSecret, Place: Local, ambient: []string{"CREDENTIALS_DIRECTORY"}},
	{Name: "env", Help: "confd's environment variables", OfMachine: true, Place: Local},
	{Name: "cloudinit", Help: "cloud-init's instance data", Watches: true, OfMachine: true, Place: Local},
	{Name: "imds", Help: "EC2 instance metadata", OfMachine: true},
}

// Backends returns the names that -backend takes in a full build.
func Backends() (names []string) {
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	return names
}

// KindOf returns the store of that name. Any other name is a plugin's, which may hold secrets.
func KindOf(name string) Kind {
	if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return Kind{Name: name, Secret: true}
}

// BuiltIn reports whether a full build has it.
func (k Kind) BuiltIn() bool { return k.Help != "" }

// UnknownSecrecy reports whether any of its values may be a secret, with nothing to say which.
func (k Kind) UnknownSecrecy() bool {
	return k.Secrecy == backends.AsMarked && (k.Secret || k.OfMachine)
}

// Tag returns the build tag that adds it to a minimal build.
func (k Kind) Tag() string { return cmp.Or(k.tag, k.canonical()) }

func (k Kind) canonical() string { return cmp.Or(k.alias, k.Name) }

// Kind returns the kind of src's store, as its key secret amends that.
func (src Source) Kind() Kind {
	kind := KindOf(src.Backend)
	if src.Secret != nil {
		if kind.Secret, kind.Secrecy = *src.Secret, backends.NoneSecret; kind.Secret {
			kind.Secrecy = backends.AllSecret
		}
	}
	return kind
}
