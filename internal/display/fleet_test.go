package display

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/confd/confd/resource/status"
)

func haltedFleet(size int) status.Fleet {
	const reason = "/etc/confd/conf.d/nginx.toml:7: health_cmd failed: exit status 22"
	f := status.Fleet{
		Name: "edge", Phase: status.Halted, Released: "a", Candidate: "b", Present: "b", Attempt: 4, Began: now.Add(-40 * time.Second),
		Keys: []status.Key{{Name: "/edge/port", Action: status.Changed}}, Wave: 1, WaveHosts: []string{"web1"}, HaltedBy: "web1", Reason: reason,
	}
	for i := range size {
		f.Hosts = append(f.Hosts, status.Host{ID: fmt.Sprint("web", i+1), Runs: "a", State: status.HostWaiting})
	}
	f.Hosts[0].State, f.Hosts[0].Reason = status.HostFailed, reason
	return f
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in\n%s", part, got)
		}
	}
}

func TestFleetIsTheOneInTheDocs(t *testing.T) {
	wantInDocs(t, "command-line.md", Fleet(haltedFleet(3), now))
}

func TestALargeFleetShowsTheHostsThatMatter(t *testing.T) {
	f := haltedFleet(10_000)
	for i := 100; i < 300; i++ {
		f.Hosts[i].State, f.Hosts[i].Reason = status.HostUnwell, "down"
	}
	f.Hosts[9000].State, f.Hosts[9001].State, f.Hosts[9002].Left, f.Hosts[9999].Twin = status.HostFailed, "", true, true
	got := Fleet(f, now)
	wantParts(t, got, "10000 (2 failed, 200 unwell, 1 with no report, 1 stopped, 9796 waiting)",
		"\nweb9001  failed", "and 9975 more", "halted by web1: ", "and 196 more with a reason", "-host-id: web10000\n")
	if lines := strings.Count(got, "\n"); lines > 50 {
		t.Errorf("got %d lines", lines)
	}
}

func TestStatusShowsRollouts(t *testing.T) {
	got := Status(status.Report{
		Ready: true, Resources: []status.Resource{{Name: "nginx", State: status.Held, Step: status.Staging, Error: "the rollout edge is halted: web1: no"}},
		Rollouts: []status.Rollout{
			{Name: "edge", Phase: status.Halted, Reason: "web1: no", Wave: 2, Host: status.HostWaiting, HeldSince: now.Add(-time.Minute), Progress: now.Add(-time.Second)},
			{Name: "mail", Error: "rollout mail: it is damaged"},
		},
	}, now)
	wantParts(t, got, "nginx     held   -", "edge     halted  2     waiting    1m0s      1s ago\n", "\n\nrollout edge is halted: web1: no\nrollout mail: it is damaged\n")
}

func TestTextOfARolloutStaysText(t *testing.T) {
	const forged = odd + "\nReleased: all"
	for _, got := range []string{
		Fleet(status.Fleet{
			Name: forged, Phase: status.Halted, Keys: []status.Key{{Name: forged, Action: forged}}, Driver: forged, Wave: 1, WaveHosts: []string{forged},
			HaltedBy: forged, Reason: forged, Hosts: []status.Host{{ID: forged + "2", State: forged, Reason: forged, Twin: true}},
		}, now),
		Status(status.Report{Rollouts: []status.Rollout{{Name: forged, Phase: forged, Host: forged, Reason: forged, Error: forged}}}, now),
	} {
		if !strings.Contains(got, spelt) || !utf8.ValidString(got) || strings.ContainsAny(got, "\t\x1b\u202e\u009b") || strings.Contains(got, "\nReleased") {
			t.Errorf("got %q", got)
		}
	}
}
