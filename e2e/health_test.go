package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// proxySite has nginx pass requests to the address in the key /v. Any address passes nginx -t.
func proxySite(t *testing.T, reload string) (*site, *testserver.Nginx) {
	nginx := testserver.NewNginx(t)
	s := newSite(t, map[string]string{
		"conf.d/site.toml": nginx.Localize("[template]\nsrc = 't'\ndest = '/etc/nginx/nginx.conf'\nkeys = ['/v']\ncheck_cmd = 'nginx -t -c {{.src}}'\n" +
			"health_cmd = 'bash healthy'\nhealth_timeout = '8s'\n" + reload),
		"templates/t": nginx.Localize(`events {} http { server { listen 80; location / { proxy_pass http://{{getv "/v"}}; } } }`),
		"healthy":     fmt.Sprintf(`exec 3<>/dev/tcp/%s && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q '^HTTP.* 200 ' <&3`, strings.Replace(nginx.Addr, ":", "/", 1)),
	})
	s.prependPath(nginx.Bin)
	return s, nginx
}

func TestValueThatPassesTheCheckAndBreaksTheSite(t *testing.T) {
	t.Parallel()
	for name, reload := range map[string]string{
		"reload_cmd": "reload_cmd = 'nginx -s reload'",
		"pid_file":   "reload_signal = 'HUP'\npid_file = '/etc/nginx/nginx.pid'",
		"program":    "reload_signal = 'HUP'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, nginx := proxySite(t, reload)
			conf, args := filepath.Join(nginx.Dir, "nginx.conf"), fileStore("-watch")
			s.write("values.yaml", "v: "+upstream(t, "one"))
			if name == "program" {
				args = append(args, "--", "nginx")
			}
			confd := s.start(args...)
			if name != "program" {
				awaitLog(confd, "unhealthy or not started before the change, so the new files stay")
				nginx.Start()
				awaitLog(confd, "is healthy again")
			}
			awaitAnswers(t, nginx.Addr, "", "one")
			good := s.read(conf)

			s.write("values.yaml", "v: "+testserver.Addr(t))
			awaitLog(confd, "Rejected the new")
			must(t, contains(confd.Log(), "has been updated (/v changed)"))
			s.want(conf, good)
			awaitAnswers(t, nginx.Addr, "", "one")

			// The bad value is still in the store, and dest is gone.
			stop(t, confd)
			must(t, os.Remove(conf))
			confd = s.start(args...)
			awaitLog(confd, "Continuing with the last working files")
			s.want(conf, good)
			awaitAnswers(t, nginx.Addr, "", "one")

			s.write("values.yaml", "v: "+upstream(t, "two"))
			awaitAnswers(t, nginx.Addr, "", "two")
			stop(t, confd)
		})
	}
}

func TestKillWhileTheSiteIsBroken(t *testing.T) {
	t.Parallel()
	s, nginx := proxySite(t, "reload_cmd = 'nginx -s reload'")
	s.write("values.yaml", "v: "+upstream(t, "one"))
	s.once(0, fileStore("-sync-only")...)
	nginx.Start()
	confd := s.start(fileStore("-watch")...)
	s.write("values.yaml", "v: "+testserver.Addr(t))
	awaitAnswers(t, nginx.Addr, "", "502")
	confd.Kill()

	must(t, contains(s.once(1, fileStore()...), "Rejected the new"))
	awaitAnswers(t, nginx.Addr, "", "one")
	must(t, contains(s.once(1, fileStore()...), "in an earlier run"))
}

func TestProgramThatDiesOfAChangeStartsOnTheOldFiles(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_signal = 'restart'\nhealth_cmd = 'test -e up'")
	args := fileStore("-watch", "--", "sh", "-c", `rm -f up; grep -q bad out/a && exit 9; touch up; exec sleep 600`)
	confd := s.start(args...)
	confd.Await(func() error { _, err := os.Stat(s.path("up")); return err })
	s.write("values.yaml", "v: bad")
	must(t, equal("the exit status", confd.Wait(), 9))

	confd = s.start(args...)
	awaitLog(confd, `Started "sh"`)
	s.want("out/a", "one")
	must(t, contains(confd.Log(), "the program exited after the reload"))
}
