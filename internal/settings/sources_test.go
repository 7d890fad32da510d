package settings

import (
	"slices"
	"strings"
	"testing"
)

func sources(t *testing.T, args ...string) []Source {
	t.Helper()
	s, _, err := Load(append(args, "-config-file", ""), nil)
	if err != nil {
		t.Fatal(err)
	}
	return s.Sources
}

func TestCredentialsReachOnlyTheServerOfAList(t *testing.T) {
	all := sources(t, "-backend", "File, etcd,asg,cloudinit", "-node", "n", "-password", "hunter2", "-file", "f", "-region", "r")
	for _, src := range all {
		env := src.Environ([]string{"CONFD_PASSWORD=hunter2", "OTHER=1"})
		if strings.Contains(strings.Join(env, " "), "hunter2") != (src.Name == "etcd") || (src.Files != nil) != (src.Name == "file") ||
			!slices.Contains(env, "CONFD_REGION=r") || !slices.Contains(env, "OTHER=1") {
			t.Errorf("%s gets %q", src.Name, env)
		}
	}
	if alone := sources(t, "-backend", "etcdv3", "-node", "n", "-password", "hunter2", "-region", "r"); alone[0].Fingerprint() != all[1].Fingerprint() {
		t.Error("equal stores do not share a connection")
	}
	if ab, ba := sources(t, "-node", "a", "-node", "b")[0], sources(t, "-node", "b", "-node", "a")[0]; ab.Fingerprint() == ba.Fingerprint() || ab.Identity() != ba.Identity() {
		t.Error("a new order of nodes must give a new connection, and keep the cache")
	}
	if other := sources(t, "-node", "n", "-password", "other", "-region", "r")[0]; other.Fingerprint() == all[1].Fingerprint() || other.Identity() != all[1].Identity() {
		t.Error("a new password must give a new connection, and keep the cache")
	}
}

func TestAPluginIsSparedTheVariablesOfAService(t *testing.T) {
	base := strings.Fields(`CONFD_PORT=tcp://10.0.0.1:80 CONFD_PORT_80_TCP_ADDR=10.0.0.1 CONFD_SERVICE_HOST=10.0.0.1 CONFD_SERVICE_PORT_HTTP=80
		CONFD_API_PORT=8080 CONFD_PORTAL=x DB_PORT=tcp://10.0.0.2:5432`)
	if got := strings.Join(Store{}.Environ(base), " "); got != "CONFD_API_PORT=8080 CONFD_PORTAL=x DB_PORT=tcp://10.0.0.2:5432" {
		t.Errorf("got %s", got)
	}
}

func TestKubernetesAmongLayers(t *testing.T) {
	k := sources(t, "-backend", "kubernetes,etcd", "-password", "hunter2", "-kubeconfig", "k", "-namespace", "n", "-selector", "a=b")[0]
	if k.Kubeconfig != "k" || k.Namespace != "n" || k.Selector != "a=b" || k.Password != "" {
		t.Errorf("it gets %+v", k)
	}
	identity := k.Identity()
	if k.Selector = "a=c"; k.Identity() == identity {
		t.Error("another selector must not use the same cache")
	}
	if _, _, err := Load([]string{"-backend", "kubernetes,vault", "-namespace", "n", "-config-file", ""}, nil); err == nil || !strings.Contains(err.Error(), "[[source]]") {
		t.Errorf("one namespace for two stores gives %v", err)
	}
}
