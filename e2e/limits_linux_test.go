package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestMoreResourcesThanDescriptors(t *testing.T) {
	t.Parallel()
	const resources, descriptors = 600, 256
	for name, c := range map[string]struct{ mode, keys string }{
		"onetime":           {"-onetime", ""},
		"onetime, verified": {"-onetime", "verify_cmd = 'true'\nreload_cmd = 'true'"},
		"watch":             {"-watch", "reload_cmd = 'true'"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, map[string]string{"values.yaml": "v: one", "templates/t": `{{getv "/v"}}`})
			for i := range resources {
				s.write(fmt.Sprintf("conf.d/%d.toml", i), fmt.Sprintf("[template]\nsrc = 't'\ndest = 'out/%d'\nkeys = ['/v']\n%s", i, c.keys))
			}
			confd := s.command(fileStore(c.mode)...)
			p := testserver.StartCmd(t, under(confd, "sh", "-ec", fmt.Sprintf(`ulimit -n %d; exec "$@"`, descriptors), "sh"))
			p.Await(func() error {
				must(t, equal("the count of errors", strings.Count(p.Log(), "ERROR"), 0))
				return equal("the count of updates", strings.Count(p.Log(), "has been updated"), resources)
			})
		})
	}
}

// capped gives confd 2 GB of address space.
func capped(t *testing.T, confd *exec.Cmd) *exec.Cmd {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector reserves far more")
	}
	return under(confd, "sh", "-ec", `ulimit -v 2000000; exec "$@"`, "sh")
}

func TestTemplatesThatExhaustMemoryFailAlone(t *testing.T) {
	t.Parallel()
	runaways := []string{
		`{{$l := list}}{{range until 1000}}{{$l = append $l (repeat 50000000 "x")}}{{end}}`,
		`{{$l := list}}{{range 1000}}{{$l = append $l (seq 1 10000000)}}{{end}}`,
		`{{$l := list}}{{range 9999}}{{$l = append $l (printf "%999999d" 1)}}{{end}}`,
		`{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}`,
		`{{range 9999}}{{repeat 1000000 "x"}}{{end}}`,
	}
	s := newSite(t, map[string]string{"values.yaml": "v: one"})
	for i, source := range append(runaways, `{{getv "/v"}}`) {
		s.write(fmt.Sprint("templates/", i), source)
		s.write(fmt.Sprintf("conf.d/%d.toml", i), fmt.Sprintf("[template]\nsrc = '%d'\ndest = 'out/%[1]d'\nkeys = ['/v']", i))
	}
	p := testserver.StartCmd(t, capped(t, s.command(fileStore("-watch")...)))
	for i := range runaways {
		names := regexp.MustCompile(fmt.Sprintf(`templates/%d:.* the limit of \d+ MiB`, i))
		p.Await(func() error { return equal("a match of "+names.String(), names.MatchString(p.Log()), true) })
	}
	s.write("values.yaml", "v: two")
	s.await(fmt.Sprint("out/", len(runaways)), "two")
	stop(t, p)
}

func TestLargestValuesFileLoads(t *testing.T) {
	t.Parallel()
	var values strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintf(&values, "%x: 1\n", i)
	}
	s := newSite(t, map[string]string{
		"values.yaml":   values.String(),
		"templates/t":   `{{len (ls "/")}}`,
		"conf.d/t.toml": "[template]\nsrc = 't'\ndest = 'out/t'\nkeys = ['/']",
	})
	if out, err := capped(t, s.command(fileStore("-onetime")...)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %.1000s", err, out)
	}
	s.want("out/t", "1000000")
}
