package e2e

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/testserver"
)

type kubeContainer struct {
	Command, Args []string
	Env           []struct{ Name, Value string }
	Mounts        []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  kubeProbe `yaml:"livenessProbe"`
	Readiness kubeProbe `yaml:"readinessProbe"`
}

type kubeProbe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func (k kubeContainer) container() container {
	c := container{args: append(k.Command, k.Args...), mounts: map[string]string{}}
	for _, variable := range k.Env {
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	for _, mount := range k.Mounts {
		c.mounts[mount.Path] = mount.Name
	}
	return c
}

type kubePod struct {
	Account    string          `yaml:"serviceAccountName"`
	SharesPIDs bool            `yaml:"shareProcessNamespace"`
	Init       []kubeContainer `yaml:"initContainers"`
	Containers []kubeContainer
	Volumes    []struct {
		Name      string
		ConfigMap struct{ Items []struct{ Key, Path string } } `yaml:"configMap"`
	}
}

// documents returns those of a manifest, by their kind.
func documents(t *testing.T, name string) map[string]string {
	text, err := os.ReadFile("../packaging/" + name)
	must(t, err)
	byKind := map[string]string{}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var head struct{ Kind string }
		must(t, yaml.Unmarshal([]byte(document), &head))
		byKind[head.Kind] = document + "\n"
	}
	return byKind
}

// readManifest returns the pod, and the files that its sidecar finds in /etc/confd.
func readManifest(t *testing.T, name string) (kubePod, map[string]string) {
	var configMap struct{ Data map[string]string }
	var deployment struct {
		Spec struct{ Template struct{ Spec kubePod } }
	}
	byKind := documents(t, name)
	must(t, yaml.Unmarshal([]byte(byKind["ConfigMap"]), &configMap))
	must(t, yaml.Unmarshal([]byte(byKind["Deployment"]), &deployment))
	spec, files := deployment.Spec.Template.Spec, map[string]string{}
	for _, volume := range spec.Volumes {
		if volume.Name == spec.Containers[1].container().mounts["/etc/confd"] {
			for _, item := range volume.ConfigMap.Items {
				files[item.Path] = configMap.Data[item.Key]
			}
		}
	}
	return spec, files
}

func TestKubernetesSidecar(t *testing.T) {
	t.Parallel()
	spec, files := readManifest(t, "kubernetes.yaml")
	must(t, equal("shareProcessNamespace", spec.SharesPIDs, true))
	nginx, sidecar := spec.Containers[0], spec.Containers[1]
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	p := newPod(t, "etcd:2379", etcd.Addr)
	s := newSite(t, nil)
	for name, text := range files {
		s.write(name, p.localize(text))
	}

	confd := p.start(s, spec.Init[0].container(), nginx.container(), sidecar.container(), func(init *testserver.Process) {
		awaitLog(init, "/upstream/*")
		etcd.Put("/myapp/upstream/a", upstream(t, "a"))
	})
	awaitAnswers(t, p.nginx.Addr, "localhost", "a")
	etcd.Put("/myapp/upstream/b", upstream(t, "b"))
	awaitAnswers(t, p.nginx.Addr, "localhost", "a", "b")

	// An outage must not make the kubelet restart the sidecar, and one that restarts anyway has its cache.
	etcd.Kill()
	must(t, p.probe(p.metrics, sidecar.Liveness.Get.Path))
	stop(t, confd)
	confd = p.startConfd(s, sidecar.container())
	confd.Await(func() error { return p.probe(p.metrics, "/ready") })
	awaitAnswers(t, p.nginx.Addr, "localhost", "a", "b")
	stop(t, confd)
}
