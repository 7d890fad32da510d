package settings

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/logging"
	"github.com/confd/confd/internal/tomlfile"
)

// setting is one flag, with its confd.toml key and its variable.
type setting struct {
	flag  string
	arg   string // names the value in the help
	field any    // a pointer into Settings, of a type that set knows
	help  string
	topic string // begins a group in the help
	// alias is the original confd's key, where that is not the flag's name.
	alias string
	// Images set variables such as CONFD_VERSION for their own scripts, hence noVariable.
	noKey, noVariable bool
	// private says that the words which follow the flag may be a credential.
	private bool
}

// interval is a duration that may be negative, as the original confd allows.
type interval time.Duration

// choice is a word from a list, in any letter case.
type choice struct {
	value *string
	words []string
}

func defaults() Settings {
	return Settings{
		Store: Store{Backend: "etcd", Scheme: "http", Filter: "*", ServiceHealth: "warning"}, LogFormat: "text",
		Confdir: "/etc/confd", ConfigFile: "/etc/confd/confd.toml",
		Interval: backends.DefaultInterval, ShutdownTimeout: 30 * time.Second, LogLevel: slog.LevelInfo,
	}
}

// table returns every setting, in the order of the help, bound to the fields of s.
func table(s *Settings) []setting {
	return []setting{
		{topic: "When to render", flag: "onetime", field: &s.Onetime, noVariable: true, help: "render once and exit; overrides -watch"},
		{flag: "watch", field: &s.Watch, noVariable: true, help: "follow the store's changes instead of polling"},
		{flag: "interval", arg: "DURATION", field: (*interval)(&s.Interval), help: "time between full reads of the store"},
		{flag: "wait", arg: "DURATION", field: &s.Wait, help: "at start, wait this long for the store and required_keys"},
		{flag: "shutdown-timeout", arg: "DURATION", field: &s.ShutdownTimeout, help: "how long commands and the program may keep running after SIGTERM"},
		{flag: "cache-dir", arg: "DIR", field: &s.CacheDir, help: "keep the last good keys here, for a start during an outage"},
		{flag: "cache-secrets", field: &s.CacheSecrets, help: "keep secrets on disk too, in the cache and in the history"},
		{flag: "state-dir", arg: "DIR", field: &s.StateDir, help: "directory for history, pauses and the control socket; by default one per confdir"},
		{flag: "host-id", arg: "NAME", field: &s.HostID, help: "this host's name in a rollout; by default its host name"},

		{topic: "Reload timing", flag: "debounce", arg: "DURATION", field: &s.Debounce, help: "wait until no key has changed for this long; by default bursts are combined automatically"},
		{flag: "max-wait", arg: "DURATION", field: &s.MaxWait, help: "longest time that -debounce may delay a change"},
		{flag: "min-reload-interval", arg: "DURATION", field: &s.MinReloadInterval, help: "minimum time between two reloads of a group"},

		{topic: "What to render", flag: "confdir", arg: "DIR", field: &s.Confdir, help: "directory that contains conf.d/ and templates/"},
		{flag: "config-file", arg: "FILE", field: &s.ConfigFile, noKey: true, help: "settings in TOML"},
		{flag: "prefix", arg: "KEY", field: &s.Prefix, noVariable: true, help: "replace every resource's prefix"},
		{flag: "program-env", arg: "KEY", field: &s.ProgramEnv, help: "pass each key under this prefix to the program after -- as a variable; may repeat"},
		{flag: "secret-keyring", arg: "FILE", field: &s.SecretKeyring, help: "armored PGP keyring for cget, cgets, cgetv and cgetvs"},
		{flag: "noop", field: &s.Noop, help: "report what is out of sync, and change nothing"},
		{flag: "diff", field: &s.Diff, help: "with -noop, print the changes as confd diff does"},
		{flag: "strict", field: &s.Strict, help: "treat missing fields and configuration warnings as errors"},
		{flag: "sync-only", field: &s.SyncOnly, help: "write files, but skip check_cmd and reload_cmd"},
		{flag: "keep-stage-file", field: &s.KeepStageFile, help: "keep staged files and log their names"},

		{topic: "Store", flag: "backend", arg: "NAME", field: &s.Backend, help: "a store or plugin from confd backends; with a,b the keys of b override those of a"},
		{flag: "plugin-dir", arg: "DIR", field: &s.PluginDir, help: "look here, and then on PATH, for confd-backend-NAME"},
		{flag: "node", arg: "ADDRESS", field: &s.Nodes, alias: "nodes", help: "the store's address; may repeat"},
		{flag: "srv-domain", arg: "DOMAIN", field: &s.SRVDomain, help: "find nodes in the record _BACKEND._tcp.DOMAIN"},
		{flag: "srv-record", arg: "NAME", field: &s.SRVRecord, help: "find nodes in this SRV record"},
		{flag: "scheme", arg: "SCHEME", field: &s.Scheme, help: "http or https, for nodes without a scheme"},

		{topic: "File backend", flag: "file", arg: "PATH", field: &s.Files, help: "YAML, JSON, TOML or .env file, or a directory; may repeat"},
		{flag: "filter", arg: "PATTERN", field: &s.Filter, help: "names of the files to read in a directory"},
		{flag: "file-verbatim", field: &s.FileVerbatim, help: "keep yes, no, on and off as typed"},
		{flag: "dir", arg: "PATH", field: &s.Dirs, help: "-backend dir: a directory with one file for each value; may repeat"},

		{topic: "TLS and passwords", flag: "client-ca-keys", arg: "FILE", field: &s.ClientCAKeys, alias: "client_cakeys", help: "CA certificates for verifying the store's certificate"},
		{flag: "client-cert", arg: "FILE", field: &s.ClientCert, help: "client certificate"},
		{flag: "client-key", arg: "FILE", field: &s.ClientKey, private: true, help: "the client certificate's key"},
		{flag: "client-insecure", field: &s.ClientInsecure, help: "do not verify the store's certificate"},
		{flag: "basic-auth", field: &s.BasicAuth, private: true, help: "log in with -username and -password"},
		{flag: "username", arg: "NAME", field: &s.Username, private: true, help: "user to log in as"},
		{flag: "password", arg: "TEXT", field: &s.Password, private: true, help: "password to log in with; CONFD_PASSWORD keeps it out of ps"},
		{flag: "password-file", arg: "FILE", field: &s.PasswordFile, help: "read the password from this file"},
		{flag: "auth-token", arg: "TOKEN", field: &s.AuthToken, private: true, help: "Consul or Vault token"},
		{flag: "auth-token-file", arg: "FILE", field: &s.AuthTokenFile, help: "read the token from this file"},

		{topic: "Vault", flag: "auth-type", arg: "TYPE", field: &s.AuthType, private: true, help: "how to log in"},
		{flag: "role-id", arg: "ID", field: &s.RoleID, private: true, help: "role, for app-role, kubernetes and jwt"},
		{flag: "secret-id", arg: "ID", field: &s.SecretID, private: true, help: "secret, for app-role"},
		{flag: "secret-id-file", arg: "FILE", field: &s.SecretIDFile, help: "read the secret ID from this file"},
		{flag: "app-id", arg: "ID", field: &s.AppID, private: true, help: "application, for app-id"},
		{flag: "user-id", arg: "ID", field: &s.UserID, private: true, help: "user, for app-id"},
		{flag: "path", arg: "MOUNT", field: &s.Path, help: "where the auth method is mounted"},
		{flag: "namespace", arg: "NAME", field: &s.Namespace, help: "namespace, in Vault or in Kubernetes"},

		{topic: "Kubernetes", flag: "kubeconfig", arg: "FILE", field: &s.Kubeconfig, help: "kubeconfig file to use instead of KUBECONFIG or the pod's service account"},
		{flag: "selector", arg: "LABELS", field: &s.Selector, help: "read only the objects with these labels, as in app=web"},

		{topic: "Other stores", flag: "datacenter", arg: "NAME", field: &s.Datacenter, help: "Consul: datacenter"},
		{flag: "service-health", arg: "LEVEL", field: choice{&s.ServiceHealth, []string{"passing", "warning", "any"}}, help: "consul-services: which instances to include: passing, warning or any"},
		{flag: "separator", arg: "TEXT", field: &s.Separator, help: "Redis: the separator used instead of / in keys"},
		{flag: "sentinel-master", arg: "NAME", field: &s.SentinelMaster, help: "Redis: the nodes are Sentinels of this master"},
		{flag: "region", arg: "NAME", field: &s.Region, help: "AWS: region, overrides AWS_REGION"},
		{flag: "table", arg: "NAME", field: &s.Table, help: "DynamoDB: table"},

		{topic: "Output", flag: "log-level", arg: "LEVEL", field: &s.LogLevel, help: "debug, info, warning, error or fatal"},
		{flag: "log-format", arg: "FORMAT", field: choice{&s.LogFormat, []string{"text", "json"}}, help: "text or json"},
		{flag: "metrics-addr", arg: "ADDRESS", field: &s.MetricsAddr, help: "serve /metrics, /health, /ready and /status, as on 127.0.0.1:9100"},

		{topic: "For some commands", flag: "check", field: &s.Check, noKey: true, noVariable: true, help: "confd diff, render and test: also run output_format and check_cmd"},
		{flag: "set", arg: "KEY=VALUE", field: &s.set, noKey: true, noVariable: true, private: true, help: "confd diff and render: act as if the store had this value; may repeat"},
		{flag: "unset", arg: "KEY", field: &s.unset, noKey: true, noVariable: true, help: "confd diff and render: act as if this key and all below it were deleted; may repeat"},
		{flag: "out", arg: "DIR", field: &s.Out, noKey: true, noVariable: true, help: "confd render: write each file under this directory, at its destination path"},
		{flag: "update", field: &s.Update, noKey: true, noVariable: true, help: "confd test: write the expected files"},
		{flag: "export", field: &s.Export, noKey: true, noVariable: true, help: "confd keys: print a values file for the file backend"},
		{flag: "values", field: &s.Values, noKey: true, noVariable: true, help: "confd keys: show the values too"},
		{flag: "json", field: &s.JSON, noKey: true, noVariable: true, help: "confd keys, status, history, rollback, pause, resume and rollout: print JSON"},
		{flag: "for", arg: "DURATION", field: &s.For, noKey: true, noVariable: true, help: "confd pause: resume after this long"},
		{flag: "reason", arg: "TEXT", field: &s.Reason, noKey: true, noVariable: true, help: "confd pause: the reason, shown by confd status"},
		{flag: "retry", field: &s.Retry, noKey: true, noVariable: true, help: "confd resume: also retry rejected changes"},
		{flag: "version", field: &s.Version, noKey: true, noVariable: true, help: "print the version and exit"},
		{flag: "help", field: &s.Help, noKey: true, noVariable: true, help: "print this help and exit"},
	}
}

// keys returns the setting's names in confd.toml, the usual one first.
func (s setting) keys() []string {
	if s.noKey {
		return nil
	}
	return s.names()
}

func (s setting) variables() []string {
	if s.noVariable {
		return nil
	}
	names := s.names()
	for i, name := range names {
		names[i] = "CONFD_" + strings.ToUpper(name)
	}
	return names
}

func (s setting) names() []string {
	return slices.DeleteFunc([]string{s.alias, strings.ReplaceAll(s.flag, "-", "_")}, func(name string) bool { return name == "" })
}

func (s setting) boolean() bool {
	_, ok := s.field.(*bool)
	return ok
}

// set reads text into the field, or adds it to a list. An error, which reads
// "must be …", leaves the field alone.
func (s setting) set(text string) error {
	word := strings.TrimSpace(text)
	switch field := s.field.(type) {
	case *string:
		*field = text
	case *[]string:
		*field = append(*field, text)
	case *bool:
		b, err := strconv.ParseBool(word)
		if err != nil {
			return errors.New("must be true or false")
		}
		*field = b
	case *slog.Level:
		if word == "" {
			return nil
		}
		level, err := logging.ParseLevel(word)
		if err != nil {
			return err
		}
		*field = level
	case choice:
		if word = strings.ToLower(word); slices.Contains(field.words, word) {
			*field.value = word
		} else if word != "" {
			return errors.New("must be " + strings.Join(field.words, " or "))
		}
	case *time.Duration:
		d, ok := tomlfile.ParseDuration(word)
		if !ok || d < 0 {
			return errors.New("must be a duration such as 30s, or whole seconds, and not negative")
		}
		*field = d
	case *interval:
		if n, err := strconv.ParseInt(word, 0, 64); err == nil {
			word = strconv.FormatInt(n, 10) // the original takes any of Go's integers, such as 0x10
		}
		d, ok := tomlfile.ParseDuration(word)
		if !ok {
			return errors.New("must be a duration such as 30s, or whole seconds")
		}
		*field = interval(d)
	}
	return nil
}
