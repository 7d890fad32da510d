//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
)

// program is confd or a peer. Each is told the same job in its own words.
type program struct{ name, path string }

// job is files to render from one store.
type job struct {
	store, addr   string
	files         []file
	watch         bool
	check, reload string
}

// file is an nginx upstream for one folder of /svc or, with no service, for each of them.
// With each, it stands for one such file per folder.
type file struct {
	name, service string
	each          bool
	// folder, if set, holds the service's keys in place of its folder in /svc.
	folder string
}

func (f file) key() string { return cmp.Or(f.folder, strings.TrimSuffix("/svc/"+f.service, "/")) }

// configure writes the job's configuration, and returns its command.
func (p program) configure(s *site, j job) *exec.Cmd {
	var args []string
	switch p.name {
	case "remco":
		args = remco(s, j)
	case "consul-template":
		args = consulTemplate(s, j)
	default:
		args = confd(s, j, p.name)
	}
	cmd := exec.Command(p.path, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func optional(key, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf("%s = %q\n", key, value)
}

func confd(s *site, j job, name string) []string {
	const upstream = "upstream {{$s}} {\n{{range gets (printf \"/svc/%s/*\" $s)}}  server {{.Value}};\n{{end}}}\n"
	check := "check_cmd"
	if name == "confd" || name == "released" {
		check = "verify_cmd"
	}
	keys, addrFlag := strings.NewReplacer(), "--node"
	if j.store == "kubernetes" {
		keys, addrFlag = strings.NewReplacer(`"/svc`, `"/configmaps`), "--kubeconfig"
	}
	for _, f := range j.files {
		template, dest, more := `{{range $s := lsdir "/svc"}}`+upstream+"{{end}}", f.name, ""
		if f.each {
			template, dest, more = "{{$s := .Name}}"+upstream, "{{.Name}}", optional("for_each", "/svc")
		} else if f.folder != "" {
			template = fmt.Sprintf("upstream %s {\n{{range gets %q}}  server {{.Value}};\n{{end}}}\n", f.service, f.folder+"/*")
		} else if f.service != "" {
			template = fmt.Sprintf("{{$s := %q}}", f.service) + upstream
		}
		s.write("templates/"+f.name, keys.Replace(template))
		s.write("conf.d/"+f.name+".toml", keys.Replace(fmt.Sprintf("[template]\nsrc = %q\ndest = %q\nkeys = [%q]\n", f.name, s.out(dest), f.key())+more)+
			optional(check, j.check)+optional("reload_cmd", j.reload))
	}
	s.write("confd.toml", "")
	args := []string{"--confdir", s.dir, "--config-file", "confd.toml", "--log-level", "error", map[bool]string{false: "--onetime", true: "--watch"}[j.watch]}
	switch {
	case name == "abtreece":
		args = append(args, j.store)
	case j.store == "etcd":
		args = append(args, "--backend", "etcdv3")
	default:
		args = append(args, "--backend", j.store)
	}
	for addr := range strings.FieldsSeq(j.addr) {
		args = append(args, addrFlag, addr)
	}
	return args
}

func remco(s *site, j job) []string {
	const upstream = "upstream {{s}} {\n{% for e in gets(printf(\"/svc/%s/*\", s)) %}\n  server {{e.Value}};\n{% endfor %}\n}\n"
	var config strings.Builder
	config.WriteString("log_level = \"error\"\n")
	for _, f := range j.files {
		template := "{% for s in lsdir(\"/svc\") %}\n" + upstream + "{% endfor %}"
		if f.service != "" {
			template = fmt.Sprintf("{%% set s = %q %%}\n", f.service) + upstream
		}
		s.write("templates/"+f.name, template)
		fmt.Fprintf(&config, "[[resource]]\n[[resource.template]]\nsrc = %q\ndst = %q\n%s%s[resource.backend.%s]\nkeys = [%q]\nwatch = %t\nonetime = %t\n",
			"templates/"+f.name, s.out(f.name), optional("check_cmd", j.check), optional("reload_cmd", j.reload), j.store, f.key(), j.watch, !j.watch)
		if j.addr != "" {
			fmt.Fprintf(&config, "nodes = [%q]\n", j.addr)
		}
		if j.store == "etcd" {
			config.WriteString("version = 3\n")
		}
	}
	s.write("remco.toml", config.String())
	return []string{"-config", "remco.toml"}
}

// consulTemplate makes one query for each file.
func consulTemplate(s *site, j job) []string {
	const servers = "  server {{.Value}};\n{{end}}}\n"
	var config strings.Builder
	for _, f := range j.files {
		template := "{{range $s, $all := tree \"svc\" | byKey}}upstream {{$s}} {\n{{range $all}}" + servers + "{{end}}"
		if f.service != "" {
			template = fmt.Sprintf("upstream %s {\n{{range ls %q}}", f.service, f.key()[1:]) + servers
		}
		s.write("templates/"+f.name, template)
		fmt.Fprintf(&config, "template {\nsource = %q\ndestination = %q\n%s}\n", "templates/"+f.name, s.out(f.name), optional("command", j.reload))
	}
	s.write("config.hcl", config.String())
	args := []string{"-config", "config.hcl", "-consul-addr", j.addr, "-log-level", "err"}
	if !j.watch {
		args = append(args, "-once")
	}
	return args
}
