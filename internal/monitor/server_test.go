package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/resource/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func fixed(r status.Report) Source {
	return Source{Report: func() status.Report { return r }, Alive: func(context.Context) error { return nil }, Version: "1.2.3"}
}

func serve(t *testing.T, src Source) *Server {
	t.Helper()
	s, err := Serve("127.0.0.1:0", src, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func request(t *testing.T, s *Server, method, path string) (code int, body string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), method, "http://"+s.Addr()+path, nil)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func troubled() status.Report {
	r := status.Report{
		Ready: true, Started: true, Problems: []string{"confd.toml:3: broken"},
		Stores: []status.Store{{Name: "etcd", Cached: true, StaleSince: time.Unix(1000, 0).UTC(), Error: "refused"}},
		Resources: []status.Resource{
			{Name: "app", State: status.OK, LastSuccess: time.Unix(20, 5e8).UTC(), LastChange: time.Unix(10, 0).UTC()},
			{Name: "web", State: status.Failing, Step: status.Reload, ReloadOwed: true, Failures: map[status.Step]uint64{status.Check: 2, status.Reload: 3, status.Read: 0}},
			{Name: "held", State: status.Paused, Pause: &status.Pause{Since: time.Unix(30, 0).UTC(), Until: time.Unix(40, 0).UTC()}},
			{Name: "sick", State: status.Unhealthy},
		},
		Certificates: []status.Certificate{
			{Resource: "app", Dest: "/a.pem", Renews: time.Unix(70, 0).UTC(), Expires: time.Unix(80, 0).UTC()},
			{Resource: "app", Dest: "/a.pem", Renews: time.Unix(85, 0).UTC(), Expires: time.Unix(90, 0).UTC()},
		},
		Rollouts: []status.Rollout{
			{Name: "edge", Phase: status.Halted, Wave: 2, HeldSince: time.Unix(50, 0).UTC(), Progress: time.Unix(60, 0).UTC()},
			{Name: "mail", Phase: status.Rolling, Error: "damaged"},
		},
	}
	r.ChangeToReload.Observe(2 * time.Second)
	return r
}

func TestRoutes(t *testing.T) {
	ready, empty := serve(t, fixed(troubled())), serve(t, fixed(status.Report{}))
	stuck := fixed(troubled())
	stuck.Alive = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for _, c := range []struct {
		server       *Server
		method, path string
		code         int
		body         string
	}{
		{empty, "GET", "/health", 200, "ok"},
		{serve(t, stuck), "GET", "/health", 503, "main loop"},
		{ready, "GET", "/ready", 200, troubled().Summary()},
		{empty, "GET", "/ready", 503, "0 of 0"},
		{empty, "HEAD", "/ready", 503, ""},
		{empty, "GET", "/status", 200, "\"problems\": [],\n  \"stores\": [],\n  \"resources\": []"},
		{ready, "GET", "/", 200, "/metrics"},
		{ready, "GET", "/debug/vars", 404, ""},
		{ready, "POST", "/status", 405, ""},
		{ready, "DELETE", "/metrics", 405, ""},
		{ready, "GET", "/status?" + strings.Repeat("x", 2*maxHeaderBytes), 431, ""},
	} {
		if code, body := request(t, c.server, c.method, c.path); code != c.code || !strings.Contains(body, c.body) {
			t.Errorf("%s %.20s: got %d %q, want %d %q", c.method, c.path, code, body, c.code, c.body)
		}
	}
}

func TestStatusIsTheReport(t *testing.T) {
	want, got := troubled(), status.Report{}
	_, body := request(t, serve(t, fixed(want)), "GET", "/status")
	want.ChangeToReload = status.Histogram{}
	if err := json.Unmarshal([]byte(body), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s (%v)", body, err)
	}
}

func TestMetrics(t *testing.T) {
	report := troubled()
	for _, name := range []string{"a\xff", "a\xfe", "q\"\n\\", "app"} {
		report.Resources = append(report.Resources, status.Resource{Name: name, State: status.Waiting})
	}
	_, body := request(t, serve(t, fixed(report)), "GET", "/metrics")
	for _, want := range []string{
		"confd_ready 1\n", "confd_problems 1\n", `version="1.2.3"} 1`, "go_goroutines ",
		`confd_resources{state="waiting"} 4`,
		`confd_resource_failing{resource="app"} 0`, `confd_resource_failing{resource="web"} 1`,
		`confd_resource_failing{resource="\"a\\xff\""} 0`, `confd_resource_failing{resource="\"a\\xfe\""} 0`,
		`confd_resource_failing{resource="q\"\n\\"} 0`,
		`confd_resource_reload_owed{resource="web"} 1`,
		`confd_resource_last_success_timestamp_seconds{resource="app"} 20.5`,
		`confd_resource_last_change_timestamp_seconds{resource="app"} 10`,
		`confd_resource_failures_total{resource="app"} 0`, `confd_resource_failures_total{resource="web"} 5`,
		`confd_resource_step_failures_total{resource="web",step="check"} 2`,
		`confd_resource_paused_timestamp_seconds{resource="held"} 30`, `confd_resource_paused_until_timestamp_seconds{resource="held"} 40`,
		`confd_resource_unhealthy{resource="sick"} 1`, `confd_resources{state="paused"} 1`,
		`confd_resources{state="held"} 0`, `confd_rollout_wave{rollout="edge"} 2`,
		`confd_rollout_halted{rollout="edge"} 1`, `confd_rollout_rolling{rollout="edge"} 0`, `confd_rollout_faulty{rollout="edge"} 0`,
		`confd_rollout_halted{rollout="mail"} 0`, `confd_rollout_rolling{rollout="mail"} 1`, `confd_rollout_faulty{rollout="mail"} 1`,
		`confd_rollout_held_timestamp_seconds{rollout="edge"} 50`, `confd_rollout_progress_timestamp_seconds{rollout="edge"} 60`,
		`confd_store_connected{store="etcd"} 0`, `confd_store_cached{store="etcd"} 1`,
		`confd_change_to_reload_seconds_bucket{le="1"} 0`, `confd_change_to_reload_seconds_bucket{le="2.5"} 1`,
	} {
		if !strings.Contains(body, want) {
			t.Errorf("no %s", want)
		}
	}
	for _, unwanted := range []string{`step="read"`, `timestamp_seconds{resource="web"}`, `staleness_seconds{store="etcd"} 0`} {
		if strings.Contains(body, unwanted) {
			t.Errorf("found %s", unwanted)
		}
	}
}

func TestAHealthyResourceHasFiveSeries(t *testing.T) {
	var report status.Report
	for i := range 2000 {
		report.Resources = append(report.Resources, status.Resource{Name: fmt.Sprint(i), State: status.OK, LastSuccess: time.Now(), LastChange: time.Now()})
	}
	_, body := request(t, serve(t, fixed(report)), "GET", "/metrics")
	if n := strings.Count(body, "{resource="); n != 5*2000 {
		t.Errorf("got %d series", n)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsAndDocsNameWhatIsServed(t *testing.T) {
	_, body := request(t, serve(t, fixed(troubled())), "GET", "/metrics")
	alerts, docs := read(t, "../../packaging/alerts.yml"), read(t, "../../docs/monitoring.md")
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	if err := yaml.Unmarshal([]byte(alerts), &file); err != nil || len(file.Groups) == 0 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("no rules (%v)", err)
	}
	runbook := read(t, "../../docs/runbook.md")
	for _, rule := range file.Groups[0].Rules {
		if !strings.Contains(runbook, "\n### "+rule.Alert+"\n") {
			t.Errorf("the runbook lacks %s", rule.Alert)
		}
	}
	for _, name := range regexp.MustCompile(`confd_\w+`).FindAllString(alerts+docs+runbook, -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(body) {
			t.Errorf("%s is not served", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (confd_\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(docs, "| `"+match[1]+"` |") {
			t.Errorf("%s is not documented", match[1])
		}
	}
}

func TestBadAddresses(t *testing.T) {
	taken := serve(t, fixed(status.Report{}))
	for addr, want := range map[string]string{
		"": "not set", "9100": "127.0.0.1:9100 for this machine", "http://u:secret@127.0.0.1:9100": "no URL", "127.0.0.1:9100/metrics": "no URL",
		"localhost": "not HOST:PORT", "::1:9100": "not HOST:PORT", ":70000": "bad port", "127.0.0.1:": "bad port", taken.Addr(): "in use",
	} {
		_, err := Serve(addr, Source{}, slog.New(slog.DiscardHandler))
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "-metrics-addr") || strings.Contains(text, "secret") {
			t.Errorf("%q: got %v, want %q", addr, err, want)
		}
	}
}
