package etcd

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func TestNodes(t *testing.T) {
	ca := testserver.NewCA(t).File
	for _, c := range []struct {
		config Config
		want   string
		warns  bool
	}{
		{config: Config{}, want: "[http://127.0.0.1:2379]"},
		{config: at(""), want: "[http://127.0.0.1:2379]"},
		{config: at("a:1", "b", "[::1]", "a:1"), want: "[http://a:1 http://b:2379 http://[::1]:2379]"},
		{config: at(" http://a:1/ , HTTPS://b:2/v2/keys,"), want: "[http://a:1 https://b:2]"},
		{config: at("unix:///run/etcd.sock", "unixs://a:1"), want: "[unix:///run/etcd.sock unixs://a:1]"},
		{config: Config{Nodes: []string{"a:1"}, Scheme: "https"}, want: "[https://a:1]"},
		{config: Config{Nodes: []string{"a:1"}, Scheme: "http", CAFile: ca}, want: "[https://a:1]"},
		{config: Config{Nodes: []string{"http://a:1"}, CAFile: ca}, want: "[http://a:1]", warns: true},
		{config: Config{Nodes: []string{"a:1"}, Insecure: true}, want: "[http://a:1]", warns: true},
		{config: withLogin(at("a:1")), want: "[http://a:1]"},
	} {
		var log strings.Builder
		c.config.Log = slog.New(slog.NewTextHandler(&log, nil))
		got := fmt.Sprint(open(t, c.config).nodes)
		if got != c.want || strings.Contains(log.String(), "not encrypted") != c.warns {
			t.Errorf("%+v gave %s and logged %q, want %s", c.config, got, log.String(), c.want)
		}
	}
}

func TestBadConfig(t *testing.T) {
	ca := testserver.NewCA(t).File
	for _, c := range []struct {
		config Config
		want   string
	}{
		{at("a:port"), `-node "a:port"`},
		{at("a:99999"), `-node "a:99999"`},
		{at("http://"), `-node "http://"`},
		{at("http:"), `-node "http:"`},
		{at("redis://a:1"), `-node "redis://a:1"`},
		{at("http://me:s3cret,x@a:1"), "move them to -username and -password"},
		{Config{Scheme: "htps"}, "-scheme"},
		{Config{CAFile: "missing.pem"}, "-client-ca-keys"},
		{withLogin(Config{Nodes: []string{"https://a:1", "http://b:2"}, CAFile: ca}), "http://b:2 would get the password in the clear"},
		{withLogin(Config{Nodes: []string{"http://a:1"}, Scheme: "https"}), "in the clear"},
	} {
		_, err := New(c.config)
		wantError(t, err, c.want)
	}
}

// The other tests change the timings, so this one holds the real ones to the promises.
func TestTimingsKeepThePromises(t *testing.T) {
	opened, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	b := opened.(*backend)
	const failover = time.Second
	if worst := b.window + failover + b.silence; worst > 10*time.Second {
		t.Errorf("a dead store can take %s to fail", worst)
	}
	const longestFeedPause = 7500 * time.Millisecond
	if worst := b.probe*5/4 + b.silence + longestFeedPause + b.reuse + failover; worst >= 20*time.Second {
		t.Errorf("recovery from a silent connection can take %s", worst)
	}
}
