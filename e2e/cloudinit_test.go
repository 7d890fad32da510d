package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/testserver"
)

const userData = "user-data.yaml"

func TestCloudConfigSchema(t *testing.T) {
	t.Parallel()
	s := newExample(t, "cloud-init", func(text string) string { return text })
	s.write("wrong.yaml", strings.Replace(s.read(userData), "content:", "contents:", 1))
	for name, valid := range map[string]bool{userData: true, "wrong.yaml": false} {
		out, err := exec.Command(testserver.Program(t, "cloud-init"), "schema", "--config-file", s.path(name)).CombinedOutput()
		if (err == nil) != valid {
			t.Errorf("the check of %s gave error %v:\n%s", name, err, out)
		}
	}
}

func TestCloudConfigBoots(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	text, err := os.ReadFile("../conf.d-examples/cloud-init/" + userData)
	must(t, err)
	var config struct {
		Files    []struct{ Path, Content string } `yaml:"write_files"`
		Commands []string                         `yaml:"runcmd"`
	}
	must(t, yaml.Unmarshal([]byte(strings.ReplaceAll(string(text), "/etc/", s.path("etc")+"/")), &config))
	for _, f := range config.Files {
		s.write(f.Path, f.Content)
	}
	s.prependPath(s.dir)
	testserver.WriteProgram(t, s.path("confd"), fmt.Sprintf(
		"#!/bin/sh\nexec '%s' -confdir etc/confd -config-file etc/confd/confd.toml -file data.json \"$@\"\n", binary))
	testserver.WriteProgram(t, s.path("systemctl"), "#!/bin/sh\necho \"$@\" >>systemctl.log\n")
	run := func(script string) *testserver.Process {
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir, cmd.Env = s.dir, s.env
		return testserver.StartCmd(t, cmd)
	}

	boot := run(strings.Join(config.Commands, "\n"))
	awaitLog(boot, "cloud-init is not ready")
	s.want("systemctl.log", "")
	data, err := os.ReadFile("../backends/cloudinit/testdata/instance-data.json")
	must(t, err)
	s.write("data.json", string(data))
	must(t, equal("the exit status", boot.Wait(), 0))
	const want = "INSTANCE_ID='i-0abc'\nCLOUD='example'\nREGION='eu-west-1'\nZONE=''\n"
	s.want("etc/instance.env", want)
	s.want("systemctl.log", "enable --now --no-block confd.service\n")

	service := run("exec confd -watch")
	for _, region := range []string{"us-east-1", "us-east-2"} {
		s.write("data.json", strings.ReplaceAll(string(data), "eu-west-1", region))
		s.await("etc/instance.env", strings.ReplaceAll(want, "eu-west-1", region))
	}
	stop(t, service)
}
