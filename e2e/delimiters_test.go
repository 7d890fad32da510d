package e2e

import (
	"strings"
	"testing"
)

func TestPrometheusRulesExample(t *testing.T) {
	t.Parallel()
	s := newExample(t, "prometheus-rules", func(text string) string { return text })
	s.once(0, fileStore("-strict")...)
	must(t, contains(s.read("out/rules.yml"), `  - alert: InstanceDown
    expr: up{job="api"} == 0
    for: 1m
    labels:
      team: "shop"
    annotations:
      summary: "{{ $labels.instance }} of api is down"
  - alert: InstanceDown
    expr: up{job="mail"} == 0
    for: 5m
`))
	if out, err := s.command("validate", "-strict").CombinedOutput(); err != nil {
		t.Errorf("validate: %v\n%s", err, out)
	}
	out, err := s.command(fileStore("render", "rules")...).Output()
	must(t, err)
	s.want("out/rules.yml", string(out))
}

func TestDelimitersAreOfOneResource(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"values.yaml":   "v: {x: one}",
		"templates/t":   `{{include "p"}}|[[include "p"]]|<%include "p"%>`,
		"templates/p":   `{{1}}[[2]]<%3%>`,
		"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'out/a'",
		"conf.d/b.toml": "[template]\nsrc = 't'\ndest = 'out/{{.Name}}'\nfor_each = '/v'\nleft_delimiter = '[['\nright_delimiter = ']]'\n" +
			"check_cmd = 'test -s {{.src}}'\nreload_cmd = 'cp {{.dest}} seen'",
	})
	confd := s.start(fileStore("-watch")...)
	s.await("out/a", `1[[2]]<%3%>|[[include "p"]]|<%include "p"%>`)
	s.await("seen", `{{include "p"}}|{{1}}2<%3%>|<%include "p"%>`)
	s.write("conf.d/b.toml", strings.NewReplacer("[[", "<%", "]]", "%>").Replace(s.read("conf.d/b.toml")))
	s.await("seen", `{{include "p"}}|[[include "p"]]|{{1}}[[2]]3`)
	stop(t, confd)
}

func TestBadDelimiters(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"left_delimiter = '[['":                          "a.toml:4: left_delimiter needs right_delimiter",
		"right_delimiter = ']]'":                         "a.toml:4: right_delimiter needs left_delimiter",
		"left_delimiter = ''\nright_delimiter = ']]'":    "a.toml:4: left_delimiter is empty",
		"left_delimiter = '[['\nright_delimiter = ' ]]'": "a.toml:5: right_delimiter holds a space",

		"left_delimiter = '[['\nright_delimiter = ']]'\ncheck_cmd = 'cat [[ .src ]]'": "write {{.src}} in check_cmd",
	} {
		s := newSite(t, map[string]string{"templates/t": "{{ $labels }}", "conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'a'\n" + keys})
		out, _ := s.command("validate").CombinedOutput()
		must(t, contains(string(out), want))
		must(t, contains(string(out), ": 1 error,"))
	}
}
