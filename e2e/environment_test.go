package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/internal/testserver"
)

// withEnv adds a program that logs text at each start, and ignores SIGHUP.
func withEnv(text string, flags ...string) []string {
	return append(flags, "--", "sh", "-c", `trap '' HUP; echo "`+text+`" >>log; exec sleep 600`)
}

// wantNowhere fails if a file under the folders, or the log, has the secret.
func wantNowhere(t *testing.T, secret, log string, folders ...string) {
	t.Helper()
	must(t, equal("whether the log has "+secret, strings.Contains(log, secret), false))
	for _, folder := range folders {
		must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			text, err := os.ReadFile(path)
			if strings.Contains(string(text), secret) || strings.HasSuffix(path, ".gz") {
				return fmt.Errorf("%s may have the secret", path)
			}
			return err
		}))
	}
}

func TestProgramEnvOfAnEntrypoint(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.PutAll(map[string]string{
		"/p/app/db/url": "base", "/p/app/log-level": "a b\n$c", "/p/app/empty": "", "/p/app/given": "store", "/p/apple/x": "other",
		"/p/app/ld/preload": "x.so", "/p/app/path": "/x", "/p/app/node_options": "-r x", "/p/app/db": "", "/p/app/no_proxy": "store",
	})
	etcd.Kill()
	s := newSite(t, map[string]string{"values.yaml": "p: {app: {from: file, db: {url: hidden}}}"})
	s.env = append(s.env, "GIVEN=mine", "no_proxy=mine")
	confd := s.start("-onetime", "-wait", "5m", "-backend", "file,etcd", "-file", "values.yaml", "-node", etcd.Addr, "-prefix", "/p",
		"-program-env", "app", "-program-env", "/host/", "--", "sh", "-c", "cp /proc/$$/environ seen || env -0 >seen; echo $$ >pid")
	awaitLog(confd, "for the store: ")
	etcd.Start()
	awaitLog(confd, "for the required keys /host of program-env")
	etcd.Put("/p/host/db.url", "later")
	must(t, equal("the exit status", confd.Wait(), 0))
	s.want("pid", fmt.Sprintln(confd.PID()))
	s.want("seen", strings.Join(append(s.env, "DB_URL=later", "EMPTY=", "FROM=file", "LOG_LEVEL=a b\n$c", ""), "\x00"))
	for _, want := range []string{"from the store: DB_URL, EMPTY, FROM, LOG_LEVEL", "may not set LD_PRELOAD", "may not set PATH", "GIVEN is set in confd's own environment"} {
		must(t, contains(confd.Log(), want))
	}
}

func TestProgramEnvIsWholeOrTheProgramDoesNotStart(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.Put("/app/token", "hunter2")
	s, cache := newSite(t, nil), t.TempDir()
	flags := []string{"-node", etcd.Addr, "-cache-dir", cache, "-cache-secrets", "-state-dir", s.state, "-program-env", "/app"}
	log := s.once(0, append(flags, "--", "true")...)
	wantNowhere(t, "hunter2", log, s.dir, s.state, cache)
	must(t, contains(s.once(1, append(flags, "-program-env", "/typo", "--", "touch", "started")...), `the store has no key below "/typo"`))
	must(t, contains(s.once(1, append(flags, "-confdir", "typo", "--", "touch", "started")...), "conf.d does not exist"))
	must(t, contains(s.once(2, flags...), "-program-env needs a program"))
	etcd.Kill()
	for _, mode := range []string{"-onetime", "-watch"} {
		confd := s.start(append(flags, mode, "--", "touch", "started")...)
		must(t, equal("the exit status", confd.Wait(), 1))
		must(t, contains(confd.Log(), "so touch is not started"))
	}
	s.wantOnly(".")
}

func TestAnOptionalKeyOfProgramEnvMayBeEmpty(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.Put("/common/v", "common")
	s := newSite(t, nil)
	s.start(withEnv("$V", "-watch", "-node", etcd.Addr, "-program-env", "/common", "-program-env", "optional:/host")...)
	s.await("log", "common\n")
	etcd.Put("/host/v", "own")
	s.await("log", "common\nown\n")
	etcd.Delete("/host/v")
	s.await("log", "common\nown\ncommon\n")
}

func TestProgramEnvRestartsOnlyWithAGoodEnvironment(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"-watch", "-interval=200ms"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
			etcd.Put("/app/v", "first")
			s := newSite(t, nil)
			flags := withEnv("$V", mode, "-node", etcd.Addr, "-program-env", "/app")
			confd := s.start(flags...)
			s.await("log", "first\n")
			etcd.Put("/app/v", "second")
			s.await("log", "first\nsecond\n")
			awaitLog(confd, "environment has been updated (V changed)")

			for want, bad := range map[string]map[string]string{
				`"/app/a-b" and "/app/a/b" both map to A_B`:      {"/app/a-b": "1", "/app/a/b": "2"},
				`"/app/a=b" does not make a valid variable name`: {"/app/a=b": "1"},
				`"/app/nul" holds a NUL byte`:                    {"/app/nul": "a\x00b"},
				"BIG exceeds the system's limit":                 {"/app/big": strings.Repeat("x", max(32*os.Getpagesize(), 256<<10))},
			} {
				etcd.PutAll(bad)
				s.eventually("status", 1, "program-env", want)
				var deletes []clientv3.Op
				for key := range bad {
					deletes = append(deletes, clientv3.OpDelete(key))
				}
				etcd.Txn(deletes...)
				s.eventually("status", 0, "the program's environment")
			}
			etcd.Delete("/app/v")
			s.eventually("status", 1, `no key below "/app"`)
			etcd.Put("/app/v", "second")
			s.eventually("status", 0)
			etcd.Wipe()
			s.eventually("status", 1, "has been wiped")
			etcd.Put("/app/v", "third")
			s.await("log", "first\nsecond\nthird\n")

			s.run("pause", 0, "program-env")
			etcd.Put("/app/v", "skipped")
			s.eventually("status", 1, "paused")
			etcd.Put("/app/v", "fourth")
			confd.Stop()
			s.want("log", "first\nsecond\nthird\n")
			wantNowhere(t, "second", confd.Log(), s.state)

			s.start(flags...) // a pause does not keep the program from starting
			s.await("log", "first\nsecond\nthird\nfourth\n")
			s.run("resume program-env", 0)
			etcd.Put("/app/v", "fifth")
			s.await("log", "first\nsecond\nthird\nfourth\nfifth\n")
		})
	}
}

func TestProgramEnvAndFilesShareOneRestart(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"reload_signal = 'restart'", "reload_signal = 'HUP'", "", "reload_signal = 'restart'\nverify_cmd = 'cat $CONFD_CHANGED_FILES </dev/null'"} {
		for _, mode := range []string{"-watch", "-interval=200ms"} {
			t.Run(how+mode, func(t *testing.T) {
				t.Parallel()
				s := oneResource(t, how+"\ncheck_cmd = 'sleep 0.3; test -z \"$X\" && ! grep bad {{.src}}'")
				set := func(file, variable string) { s.write("values.yaml", "{v: "+file+", env: {x: "+variable+"}}") }
				set("a", "1")
				confd := s.start(withEnv("$(cat out/a)$X", fileStore(mode, "-program-env", "/env")...)...)
				s.await("log", "a1\n")
				set("b", "2")
				s.await("log", "a1\nb2\n")
				// Neither a file that fails nor one that is paused holds the variables back.
				set("bad", "3")
				s.await("log", "a1\nb2\nb3\n")
				s.run("pause a", 0)
				set("c", "4")
				s.await("log", "a1\nb2\nb3\nb4\n")
				confd.Stop()
				s.want("log", "a1\nb2\nb3\nb4\n")
			})
		}
	}
}

func TestAPausedEnvironmentStaysThroughARestartForFiles(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_signal = 'restart'")
	s.write("values.yaml", "{v: a, env: {x: 1}}")
	s.start(withEnv("$(cat out/a)$X", fileStore("-watch", "-program-env", "/env")...)...)
	s.await("log", "a1\n")
	s.run("pause program-env", 0)
	s.write("values.yaml", "{v: b, env: {x: 2}}")
	s.await("log", "a1\nb1\n")
	s.run("resume", 0)
	s.await("log", "a1\nb1\nb2\n")
}

func TestHealthCmdTakesABadEnvironmentBack(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_signal = 'restart'\nhealth_cmd = 'tail -n 1 log | grep -v bad'\nhealth_timeout = '3s'")
	s.write("values.yaml", "{v: a, env: {x: good}}")
	s.start(withEnv("$X", fileStore("-watch", "-program-env", "/env")...)...)
	s.await("log", "good\n")
	s.write("values.yaml", "{v: a, env: {x: bad}}")
	s.await("log", "good\nbad\ngood\n")
	s.eventually("status", 1, "health_cmd")
	s.write("values.yaml", "{v: a, env: {x: better}}")
	s.await("log", "good\nbad\ngood\nbetter\n")
}

func TestProgramEnvFromVault(t *testing.T) {
	t.Parallel()
	vault := testserver.StartVault(t, testserver.VaultOptions{})
	vault.Mount("kv", 2)
	vault.Put("/kv/app", map[string]any{"api-key": "hunter2", "tls": map[string]any{"on": true}})
	port := fmt.Sprint(testserver.Port(t))
	redis := testserver.Start(t, testserver.Program(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "", "--requirepass", "admin")
	awaitLog(redis, "Ready to accept")
	vault.Do("POST", "sys/mounts/db", map[string]any{"type": "database"})
	vault.Do("POST", "db/config/redis", map[string]any{
		"plugin_name": "redis-database-plugin", "host": "127.0.0.1", "port": port, "username": "default", "password": "admin", "allowed_roles": "*",
	})
	vault.Do("POST", "db/roles/app", map[string]any{"db_name": "redis", "creation_statements": `["+@read"]`, "default_ttl": "1h"})

	s := newSite(t, map[string]string{
		"templates/t":   "",
		"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'out/a'\ncheck_cmd = 'echo hunter$((1+1))'",
	})
	confd := s.start(withEnv("$API_KEY $TLS_ON $USERNAME:$PASSWORD", "-interval=200ms", "-log-level=debug", "-cache-secrets", "-backend", "vault", "-node", vault.URL, "-auth-token", vault.Token,
		"-program-env", "/kv/app", "-program-env", "/db/creds/app")...)
	testserver.Eventually(t, func() error { return contains(s.read("log"), "\n") })
	user, ok := strings.CutPrefix(s.read("log"), "hunter2 true V_")
	must(t, equal("whether the first start has the fields and a user", ok, true))

	unseal := vault.Seal()
	s.eventually("status", 1, "sealed")
	unseal()
	vault.Put("/kv/app", map[string]any{"api-key": "hunter3"})
	s.await("log", "hunter2 true V_"+user+"hunter3  V_"+user)
	confd.Stop()
	must(t, contains(confd.Log(), "(API_KEY changed, TLS_ON removed)"))
	must(t, contains(confd.Log(), "check_cmd: ***"))
	wantNowhere(t, "hunter2", confd.Log(), s.state)
}

func TestProgramEnvHasNoPartInARollout(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.PutAll(map[string]string{"/v": "a", "/env/x": "1"})
	s := oneResource(t, "reload_signal = 'restart'\n[rollout]\nname = 'edge'")
	s.start(withEnv("$(cat out/a)$X", "-watch", "-node", etcd.Addr, "-program-env", "/env")...)
	s.await("log", "a1\n")
	verdict := "rollout status -wait 30s -node " + etcd.Addr
	s.eventually(verdict, 0)
	etcd.Put("/env/x", "2")
	s.await("log", "a1\na2\n")
	// A fault in its keys is not the fault of the version that comes with it.
	etcd.PutAll(map[string]string{"/v": "b", "/env/0": "no name"})
	s.await("log", "a1\na2\nb2\n")
	s.run(verdict, 0)
}
