package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// load runs Load on words split at spaces, with a config file that holds toml.
func load(t *testing.T, args, environ, toml string) (Settings, string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "confd.toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	s, warnings, err := Load(strings.Fields(args), append(strings.Fields(environ), "CONFD_CONFIG_FILE="+path))
	s.ConfigFile, s.Sources = defaults().ConfigFile, nil // sources_test.go has those
	return s, strings.Join(warnings, "\n"), err
}

func TestEverySettingInEveryLayer(t *testing.T) {
	want := Settings{
		ConfigFile: "/etc/confd/confd.toml", Interval: 5 * time.Second, IntervalSet: true, ShutdownTimeout: time.Minute,
		Confdir: "dir", Noop: true, SyncOnly: true, KeepStageFile: true, SecretKeyring: "ring", LogLevel: slog.LevelWarn,
		LogFormat: "text", Store: Store{Backend: "vault", Nodes: []string{"a", "b"}, Scheme: "https", SRVDomain: "dom", SRVRecord: "rec",
			ClientCAKeys: "ca", ClientCert: "crt", ClientKey: "key", ClientInsecure: true, BasicAuth: true, Username: "u", Password: "p=q",
			AuthType: "at", AuthToken: "tok", RoleID: "r", SecretID: "s", AppID: "app", UserID: "uid", Path: "mnt",
			Files: []string{"f", "g"}, Filter: "*.y", Separator: ":", Table: "tab", ServiceHealth: "any"},
	}
	for name, in := range map[string][3]string{
		"flags": {0: `-interval 5 --shutdown-timeout 1m -confdir=dir -noop --sync-only -keep-stage-file=true -secret-keyring ring
			-log-level WARN -backend vault -node a -node b -scheme https -srv-domain dom -srv-record rec -client-ca-keys ca
			-client-cert crt -client-key key -client-insecure -basic-auth -username u -password=p=q -auth-type at -auth-token tok
			-role-id r -secret-id s -app-id app -user-id uid -path mnt -file f -file g -filter *.y -separator : -table tab -service-health any`},
		"variables": {1: `CONFD_INTERVAL=5 CONFD_SHUTDOWN_TIMEOUT=60 CONFD_CONFDIR=dir CONFD_NOOP=1 CONFD_SYNC_ONLY=true
			CONFD_KEEP_STAGE_FILE=true CONFD_SECRET_KEYRING=ring CONFD_LOG_LEVEL=warning CONFD_BACKEND=vault CONFD_NODES=a,b
			CONFD_SCHEME=https CONFD_SRV_DOMAIN=dom CONFD_SRV_RECORD=rec CONFD_CLIENT_CAKEYS=ca CONFD_CLIENT_CERT=crt
			CONFD_CLIENT_KEY=key CONFD_CLIENT_INSECURE=true CONFD_BASIC_AUTH=true CONFD_USERNAME=u CONFD_PASSWORD=p=q
			CONFD_AUTH_TYPE=at CONFD_AUTH_TOKEN=tok CONFD_ROLE_ID=r CONFD_SECRET_ID=s CONFD_APP_ID=app CONFD_USER_ID=uid
			CONFD_PATH=mnt CONFD_FILE=f,g CONFD_FILTER=*.y CONFD_SEPARATOR=: CONFD_TABLE=tab CONFD_SERVICE_HEALTH=Any`},
		"file": {2: strings.ReplaceAll(`Interval=5 shutdown-timeout="1m" CONFDIR="dir" noop=true sync-only=true keep_stage_file=true
			secret_keyring="ring" log-level="Warn" backend="vault" nodes=["a","b"] scheme="https" srv_domain="dom" srv_record="rec"
			client_cakeys="ca" client_cert="crt" client_key="key" client_insecure=true basic_auth=true username="u" password="p=q"
			auth_type="at" auth_token="tok" role_id="r" secret_id="s" app_id="app" user_id="uid" path="mnt" file=["f","g"]
			filter="*.y" separator=":" table="tab" service_health="any"`, " ", "\n")},
	} {
		got, warnings, err := load(t, in[0], in[1], in[2])
		if err != nil || warnings != "" && (name != "flags" || strings.Count(warnings, "does not use") != strings.Count(warnings, "\n")+1) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v %s\n got %+v\nwant %+v", name, err, warnings, got, want)
		}
	}
}

func TestSourcesHaveTheirOwnServiceHealth(t *testing.T) {
	path := filepath.Join(t.TempDir(), "confd.toml")
	const source = "[[source]]\nbackend = \"consul-services\"\n"
	if err := os.WriteFile(path, []byte(source+"name = \"a\"\n"+source+"name = \"b\"\nservice_health = \"any\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, _, err := Load([]string{"-config-file", path}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// One's cached members must not stand in for the other's.
	if a, b := s.Sources[0], s.Sources[1]; a.ServiceHealth != "warning" || b.ServiceHealth != "any" || a.Identity() == b.Identity() {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestLayers(t *testing.T) {
	every := func(d time.Duration) func(*Settings) {
		return func(s *Settings) { s.Interval, s.IntervalSet = d, true }
	}
	same := func(*Settings) {}
	for _, c := range []struct {
		args, environ, toml string
		want                func(*Settings)
		warning             string
	}{
		{"", "", "", same, ""},
		{"-interval 1", "CONFD_INTERVAL=2", "interval=3", every(time.Second), ""},
		{"", "CONFD_INTERVAL=2", "interval=3", every(2 * time.Second), ""},
		{"", "CONFD_INTERVAL=", "interval=3", every(3 * time.Second), ""},
		{"", "CONFD_INTERVAL=hunter2", "interval=3", every(3 * time.Second), "CONFD_INTERVAL, which must be a duration"},
		{"-interval 0x10", "", "", every(16 * time.Second), ""},
		{"-interval 99999999999999", "", "", every(9223372036 * time.Second), ""},
		{"-interval 0", "", "", every(time.Second), "polls every 1s"},
		{"", "", "interval=-5", every(time.Second), "polls every 1s"},
		{"-watch -interval 0", "", "", func(s *Settings) { s.Watch = true }, "uses its default"},
		{"-onetime -interval -5", "", "watch=true", func(s *Settings) { s.Onetime = true }, "Ignoring -interval"},
		{"-watch=false", "", "watch=true", same, ""},
		{"-log-level= -backend= -node=", "", "", same, ""},
		{"-node a", "CONFD_NODE=b", `nodes=["c"]`, func(s *Settings) { s.Nodes = []string{"a"} }, ""},
		{"-node a", "", `srv_domain="d"`, func(s *Settings) { s.Nodes = []string{"a"} }, ""},
		{"-srv-domain d", "", `srv_record="r"`, func(s *Settings) { s.SRVDomain = "d" }, ""},
		{"", "", `prefix="/p"`, func(s *Settings) { s.Prefix = "/p" }, ""},
		{"", "CONFD_VERSION=1 CONFD_PREFIX=/p CONFD_WATCH=1 CONFD_ONETIME=1 CONFD_HELP=1", "", same, "CONFD_PREFIX, since images use that name for their own scripts; write the flag -prefix"},
		{"-prefix /q", "CONFD_VERSION=1 CONFD_PREFIX=/p", "", func(s *Settings) { s.Prefix = "/q" }, ""},
		{"", "CONFD_DIAL_TIMEOUT=5s", "", same, "CONFD_DIAL_TIMEOUT, a setting of abtreece/confd"},
		{"", "", "reload_cmd_timeout = '5s'", same, "set reload_cmd_timeout in each resource"},
		{"etcd -prefix /p", "", "", func(s *Settings) { s.Prefix = "/p" }, "abtreece/confd joins the two"},
		{"-auth-token hunter2", "", "", func(s *Settings) { s.AuthToken = "hunter2" }, "Ignoring -auth-token, which -backend etcd does not use"},
		{"-onetime -debounce 1s", "", "", func(s *Settings) { s.Onetime, s.Debounce = true, time.Second }, "Ignoring -debounce, which is for a daemon"},
		{"-cache-secrets", "", "", func(s *Settings) { s.CacheSecrets = true }, ""},
		{"-log-level loud -version", "", "broken", func(s *Settings) { s.Version = true }, ""},
		{"-h -nonsense", "", "broken", func(s *Settings) { s.Help = true }, ""},
		{"", "", "\npasword=\"hunter2\"", same, "confd.toml:2: pasword is not a setting; did you mean password?"},
		{"", "", "quiet=true", same, "use log_level"},
		{"", "", "[template]\nprefix=\"/p\"", same, "belongs in a resource file"},
		{"-- p -noop -- x", "", "", func(s *Settings) { s.Program = []string{"p", "-noop", "--", "x"} }, ""},
		{"--", "", "", same, ""},
		{"-noop status -wait 5", "", "", func(s *Settings) { s.Noop, s.Command, s.Wait = true, "status", 5*time.Second }, ""},
		{"status", "", "wait = 60", func(s *Settings) { s.Command = "status" }, ""},
		{"", "", "log-format = 'JSON'", func(s *Settings) { s.LogFormat = "json" }, ""},
	} {
		want := defaults()
		c.want(&want)
		got, warnings, err := load(t, c.args, c.environ, c.toml)
		name := fmt.Sprintf("%q %q %q", c.args, c.environ, c.toml)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
		}
		if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" || strings.Contains(warnings, "hunter2") {
			t.Errorf("%s: warned %q, want %q and no value", name, warnings, c.warning)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ args, toml, want string }{
		{args: "-one-time", want: "-one-time is not a flag; did you mean -onetime?"},
		{args: "--pasword=hunter2", want: "did you mean -password?"},
		{args: "---password=hunter2", want: "did you mean -password?"},
		{args: "-passwordhunter2", want: "joins -password to its value"},
		{args: "-username -password -hunter", want: "-username needs a value, but a flag follows it"},
		{args: "-xyzzy", want: "-xyzzy is not a flag; confd -help"},
		{args: "-noop -node", want: "-node needs a value"},
		{args: "-noop=hunter2", want: "-noop must be true or false"},
		{args: "-interval=-password=hunter2", want: "-interval must be a duration"},
		{args: "-shutdown-timeout -1s", want: "not negative"},
		{args: "-log-level hunter2", want: "-log-level must be debug"},
		{toml: "\npassword = hunter2", want: "confd.toml:2:12: password is not a string"},
		{toml: `log-level = "hunter2"`, want: "confd.toml:1: log-level must be debug"},
		{toml: `nodes = 5`, want: "confd.toml:1: nodes must be a list"},
	} {
		_, _, err := load(t, c.args, "", c.toml)
		got := fmt.Sprint(err)
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter") || errors.Is(err, ErrUsage) != (c.args != "") {
			t.Errorf("%q %q: got %q (usage: %t), want %q and no value", c.args, c.toml, got, errors.Is(err, ErrUsage), c.want)
		}
	}
}

func TestMissingConfigFile(t *testing.T) {
	dir := t.TempDir()
	missing := filepath.Join(dir, "confd.toml")
	if _, warnings, err := Load([]string{"-config-file", missing}, nil); err != nil || len(warnings) != 1 {
		t.Errorf("a named file: got %q, %v; want one warning", warnings, err)
	}
	l := &loader{Settings: Settings{ConfigFile: missing}}
	if err := l.readFile(); err != nil || len(l.warnings) != 0 {
		t.Errorf("the default file: got %q, %v; want silence", l.warnings, err)
	}
	if _, _, err := Load([]string{"-config-file", dir}, nil); err == nil {
		t.Error("a folder was accepted")
	}
}

func TestHelpAndManualListEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../docs/command-line.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rows, _ := strings.Cut(string(manual), "## Settings")
	var help strings.Builder
	Usage(&help, "")
	for _, s := range table(&Settings{}) {
		if !strings.Contains(help.String(), "\n  -"+s.flag+" ") {
			t.Errorf("the help lacks -%s", s.flag)
		}
		_, row, found := strings.Cut(rows, "\n| `"+strings.TrimSpace("-"+s.flag+" "+s.arg)+"` |")
		if !found {
			t.Errorf("the manual lacks -%s", s.flag)
		}
		row, _, _ = strings.Cut(row, "\n")
		for _, name := range append(s.keys(), s.variables()...) {
			if !strings.Contains(row, "`"+name+"`") {
				t.Errorf("the manual's row for -%s lacks %s", s.flag, name)
			}
		}
	}
}
