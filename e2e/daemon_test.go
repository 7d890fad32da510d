package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// status runs confd status, and fails unless it exits with want and prints text.
func (s *site) status(addr string, want int, text string, more ...string) error {
	p := s.start(append([]string{"status", "-metrics-addr", addr}, more...)...)
	if err := equal("the exit status", p.Wait(), want); err != nil {
		return fmt.Errorf("%w:\n%s", err, p.Log())
	}
	return contains(p.Log(), text)
}

func TestMonitoringFollowsAFailureAndShowsNoValue(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_cmd = 'test ! -e broken'\nreload_retries = 0")
	addr := testserver.Addr(t)
	early := s.start("status", "-metrics-addr", addr, "-wait", "5m")
	confd := s.start(fileStore("-watch", "-metrics-addr", addr, "-log-format", "json")...)
	must(t, equal("the status of a boot script", early.Wait(), 0))
	s.want("out/a", "one")
	must(t, s.status(addr, 0, "out/a"))
	must(t, contains(get(addr+"/health", ""), "ok"))

	s.write("values.yaml", "v: two")
	confd.Await(func() error { return contains(get(addr+"/metrics", ""), "confd_change_to_reload_seconds_count 1") })
	s.write("broken", "")
	s.write("values.yaml", "v: hunter2")
	confd.Await(func() error { return s.status(addr, 1, "reload_cmd failed: exit status 1") })
	all := get(addr+"/metrics", "") + get(addr+"/status", "") + confd.Log()
	must(t, contains(all, `confd_resource_step_failures_total{resource="a",step="reload"} `))
	must(t, contains(all, `confd_resource_reload_owed{resource="a"} 1`))
	must(t, equal("that a value shows", strings.Contains(all, "hunter2"), false))
	for line := range strings.Lines(confd.Log()) {
		must(t, equal("that this is JSON: "+line, json.Valid([]byte(line)), true))
	}

	second := s.start(fileStore("-watch", "-metrics-addr", addr)...)
	must(t, equal("the exit status with the port in use", second.Wait(), 1))
	must(t, contains(second.Log(), "-metrics-addr"))
	stop(t, confd)
}

func TestABootDuringAnOutage(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.Put("/v", "one")
	s := oneResource(t, "reload_signal = 'HUP'")
	flags := []string{"-node", etcd.Addr, "-cache-dir", "cache"}
	s.once(0, flags...)
	cache := s.path(filepath.Join("cache", s.list("cache")[0]))
	info, err := os.Stat(cache)
	must(t, err)
	must(t, equal("the cache's mode", info.Mode(), 0o600))
	etcd.Put("/v", "two")
	etcd.Kill()
	must(t, os.Remove(s.path("out/a")))

	addr := testserver.Addr(t)
	confd := s.start(append(append(flags, "-watch", "-wait", "5m", "-metrics-addr", addr), service...)...)
	s.await("log", "start one\n")
	must(t, s.status(addr, 0, "cache", "-wait", "1m"))
	must(t, s.status(addr, 1, "connection refused"))
	etcd.Start()
	s.await("log", "start one\nhup two\n")
	confd.Await(func() error { return s.status(addr, 0, "") })
	confd.Stop()

	s.write(cache, "garbage")
	must(t, contains(s.once(0, flags...), "is damaged"))
	must(t, equal("that it is still damaged", strings.Contains(s.once(0, flags...), "is damaged"), false))
	etcd.Put("/v", "three")
	must(t, contains(s.once(0, "-node", etcd.Addr, "-cache-dir", "values.yaml/cache"), "cannot write the cache"))
	s.want("out/a", "three")
}

func TestEditsOfTheConfigFile(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_cmd = 'cat out/a >>log'")
	config := func(file string) { s.write("confd.toml", "backend = 'file'\nwatch = true\nfile = '"+file+"'") }
	config("values.yaml")
	confd := s.start("-config-file", "confd.toml")
	s.await("log", "one")

	s.write("confd.toml", "backend = ")
	awaitLog(confd, "keeps the previous ones: confd.toml:1")
	config("missing.yaml")
	awaitLog(confd, "missing.yaml")
	s.write("values.yaml", "v: two")
	s.await("log", "onetwo")

	// Nothing but a signal tells that the refused settings now work.
	s.write("missing.yaml", "v: two")
	confd.Signal(syscall.SIGHUP)
	awaitLog(confd, "Using the new settings")
	s.write("missing.yaml", "v: three")
	s.await("log", "onetwothree")
	stop(t, confd)
}

func TestAConfigMapSwapIsPickedUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{"values.yaml": "v: one"})
	swap := func(generation string, files map[string]string) {
		for name, text := range files {
			s.write(generation+"/"+name, text)
		}
		must(t, os.Symlink(generation, s.path("..data_tmp")))
		must(t, os.Rename(s.path("..data_tmp"), s.path("..data")))
	}
	resource := "[template]\nsrc = '%s'\ndest = 'out/%[1]s'\nkeys = ['/v']\nreload_cmd = 'printf %[1]s >>log'"
	files := map[string]string{"conf.d/a.toml": fmt.Sprintf(resource, "a"), "templates/a": `{{getv "/v"}} {{datetime}}`}
	swap("..1", files)
	for _, name := range []string{"conf.d", "templates"} {
		must(t, os.Symlink("..data/"+name, s.path(name)))
	}
	confd := s.start(fileStore("-watch")...)
	s.await("log", "a")
	files["conf.d/b.toml"], files["templates/b"] = fmt.Sprintf(resource, "b"), "new"
	swap("..2", files)
	s.await("log", "ab")
	files["templates/b"] = "newer"
	swap("..3", files)
	s.await("log", "abb")
	s.want("out/b", "newer")
	stop(t, confd)
}

func TestSystemdNotify(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `reload_cmd = "env | grep -e NOTIFY -e WATCHDOG >leaked; until [ -e go ]; do sleep 0.02; done"`)
	name := fmt.Sprintf("@confd-test-%d", os.Getpid())
	socket, err := net.ListenPacket("unixgram", name)
	must(t, err)
	defer socket.Close()
	messages := make(chan string, 10_000)
	go func() {
		buf := make([]byte, 4096)
		for n, _, err := socket.ReadFrom(buf); err == nil; n, _, err = socket.ReadFrom(buf) {
			messages <- string(buf[:n])
		}
	}()
	s.env = append(s.env, "NOTIFY_SOCKET="+name, "WATCHDOG_USEC=600000")
	must(t, os.Remove(s.path("values.yaml")))
	confd := s.start(fileStore("-watch", "-wait", "10")...)
	// next skips to the message with want, and refuses a READY on the way.
	next := func(want string) {
		t.Helper()
		confd.Await(func() error {
			for len(messages) > 0 {
				if m := <-messages; strings.Contains(m, want) {
					return nil
				} else if strings.Contains(m, "READY") {
					t.Fatalf("got %q before %q", m, want)
				}
			}
			return fmt.Errorf("no message has %q", want)
		})
	}
	next("EXTEND_TIMEOUT_USEC=100000000")
	next("STATUS=0 of 1 resources in sync; waiting for file")
	next("WATCHDOG=1")
	s.write("values.yaml", "v: one")
	s.await("out/a", "one")
	next("WATCHDOG=1")
	next("WATCHDOG=1")
	s.write("go", "")
	next("READY=1\nSTATUS=1 of 1 resources in sync")
	s.want("leaked", "")

	s.write("conf.d/a.toml", "broken")
	confd.Signal(syscall.SIGHUP)
	next("RELOADING=1\nMONOTONIC_USEC=")
	next("READY=1")
	stop(t, confd)
	next("STOPPING=1")
}
