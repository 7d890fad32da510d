package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// container is what a manifest says about one process.
type container struct {
	args, env []string
	// mounts has a volume's name for each path.
	mounts map[string]string
}

// pod runs a manifest's containers as plain processes, with folders for volumes and free ports for fixed ones.
type pod struct {
	t       *testing.T
	nginx   *testserver.Nginx
	metrics string
	volumes string
	// store maps the store's address in the manifest to the real one.
	store *strings.Replacer
}

func newPod(t *testing.T, node, realNode string) *pod {
	p := &pod{t: t, nginx: testserver.NewNginx(t), metrics: testserver.Addr(t), volumes: t.TempDir(), store: strings.NewReplacer(node, realNode)}
	// The manifests pass -c and -g themselves.
	p.nginx.Bin = t.TempDir()
	testserver.WriteProgram(t, filepath.Join(p.nginx.Bin, "nginx"),
		fmt.Sprintf("#!/bin/sh\nexec '%s' -p '%s' -e stderr \"$@\"\n", testserver.Program(t, "nginx"), p.nginx.Dir))
	return p
}

func (p *pod) localize(text string) string {
	return strings.NewReplacer(
		"/run/nginx", p.volumes+"/nginx", "/var/cache/confd", p.volumes+"/cache", "/var/lib/confd", p.volumes+"/state", ":9100", p.metrics,
	).Replace(p.store.Replace(p.nginx.Localize(text)))
}

func (p *pod) localizeAll(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = p.localize(text)
	}
	return texts
}

func (p *pod) startConfd(s *site, c container) *testserver.Process {
	cmd := s.command(p.localizeAll(c.args)...)
	cmd.Env = slices.Concat(cmd.Env, p.localizeAll(c.env))
	return testserver.StartCmd(p.t, cmd)
}

// start runs the three containers in turn. Between the first one's start and its end, it calls meanwhile.
func (p *pod) start(s *site, init, nginx, sidecar container, meanwhile func(init *testserver.Process)) *testserver.Process {
	t := p.t
	t.Helper()
	// Here all see the same folders, which in containers they do only if they mount them.
	for _, c := range []container{init, nginx, sidecar} {
		must(t, equal("the volume at /run/nginx", c.mounts["/run/nginx"], "nginx"))
	}
	for _, c := range []container{init, sidecar} {
		must(t, equal("the volume at /var/cache/confd", c.mounts["/var/cache/confd"], "cache"))
		must(t, equal("the volume at /var/lib/confd", c.mounts["/var/lib/confd"], "state"))
	}
	s.prependPath(p.nginx.Bin)
	first := p.startConfd(s, init)
	meanwhile(first)
	must(t, equal("the init container's exit status", first.Wait(), 0))

	server := testserver.StartCmd(t, exec.Command(filepath.Join(p.nginx.Bin, nginx.args[0]), p.localizeAll(nginx.args[1:])...))
	server.Await(func() error { return contains(s.read(p.localize("/run/nginx/nginx.pid")), fmt.Sprint(server.PID())) })
	confd := p.startConfd(s, sidecar)
	confd.Await(func() error { return p.probe(p.metrics, "/ready") })
	return confd
}

func (p *pod) probe(addr, path string) error {
	resp, err := client.Get("http://" + addr + path)
	if err != nil {
		return err
	}
	resp.Body.Close()
	return equal("the status of "+path, resp.StatusCode, 200)
}
