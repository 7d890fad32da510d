package display

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/confd/confd/resource/status"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func wantInDocs(t *testing.T, page, got string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil || !strings.Contains(string(text), "\n"+got+"```") {
		t.Errorf("%s (%v) lacks\n%s", page, err, got)
	}
}

var now = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func TestStatusIsTheOneInTheDocs(t *testing.T) {
	wantInDocs(t, "monitoring.md", Status(status.Report{Ready: true, Stores: []status.Store{{Name: "etcd", Connected: true}}, Resources: []status.Resource{
		{Name: "app", Dest: "/etc/app.conf", State: status.OK, LastSuccess: now.Add(-12 * time.Second), LastChange: now.Add(-80 * time.Hour)},
		{Name: "mail", Dest: "/etc/aliases", State: status.Paused, LastSuccess: now.Add(-time.Hour), Pause: &status.Pause{Since: now.Add(-20 * time.Minute), Until: now.Add(40 * time.Minute), Reason: "moving the relay"}},
		{
			Name: "nginx", Dest: "/etc/nginx/nginx.conf", State: status.Failing, Step: status.Check, Error: "/etc/confd/conf.d/nginx.toml:6: check_cmd failed: exit status 1",
			LastSuccess: now.Add(-5 * time.Minute), Failures: map[status.Step]uint64{status.Check: 3},
		},
	}}, now))
}

func TestHistoryAndRollbackAreThoseInTheDocs(t *testing.T) {
	names, files := []string{"nginx"}, []status.File{{Dest: "/etc/nginx/nginx.conf", Action: status.Changed}}
	wantInDocs(t, "runbook.md", History([]status.Change{
		{ID: 12, Time: now, Resources: names, Files: files, Outcome: status.Applied, Cause: status.Cause{
			Kind: status.Keys, Keys: []status.Key{{Name: "/web/port", Action: status.Changed}}, Revisions: []status.Revision{{Store: "etcd", Number: 881}},
		}},
		{ID: 9, Time: now.Add(-11 * time.Hour), Resources: names, Files: files, Outcome: status.Applied, Cause: status.Cause{Kind: status.Edit}},
	}))
	after := status.Report{Resources: []status.Resource{{Name: "nginx", Pause: &status.Pause{Since: now, Reason: "rolled back"}}}}
	wantInDocs(t, "runbook.md", Action{Name: "nginx", After: after, Now: now}.RolledBack(status.Change{
		ID: 13, Resources: names, Files: files, Outcome: status.Applied, Cause: status.Cause{Kind: status.Rollback, Before: 12},
	}))
}

const odd, spelt = "é\t\x1b[2J\xff\u202e\u009b", `é\t\x1b[2J\xff\u202e\u009b`

func TestTextStaysText(t *testing.T) {
	report := status.Report{
		Problems: []string{odd}, Stores: []status.Store{{Name: odd, Error: odd}},
		Resources: []status.Resource{{Name: odd, Dest: odd, State: status.Failing, Error: odd + "\nmore\n", Pause: &status.Pause{Reason: odd, With: odd}}},
	}
	change := status.Change{
		ID: 1, Resources: []string{odd}, Files: []status.File{{Dest: odd}}, Error: odd,
		Cause: status.Cause{Keys: []status.Key{{Name: odd}}, Revisions: []status.Revision{{Store: odd}}},
	}
	action := Action{Name: odd, Locators: []string{"-confdir", odd}, After: report}
	for _, got := range []string{
		Status(report, now), History([]status.Change{change}), Change(change), action.Paused([]string{odd}),
		action.Resumed([]string{odd}, true), action.RolledBack(change), action.RolledBack(status.Change{}),
	} {
		if strings.ContainsAny(got, "\t\x1b\u202e\u009b") || !utf8.ValidString(got) || !strings.Contains(got, spelt) {
			t.Errorf("got %q", got)
		}
	}
	if got := Status(report, now); !strings.Contains(got, "\n"+spelt+": "+spelt+"\n    more\nproblem: "+spelt) {
		t.Errorf("got %q", got)
	}
}

func TestJSONIsPrintableAndReadsBack(t *testing.T) {
	const text = "é<\n\x1b\x7f\u009b\u202e\U000e0041"
	var out strings.Builder
	var got string
	if err := JSON(&out, text); err != nil || json.Unmarshal([]byte(out.String()), &got) != nil || got != text {
		t.Errorf("got %q, %v", got, err)
	}
	if want := `"é<\n\u001b\u007f\u009b\u202e\udb40\udc41"` + "\n"; out.String() != want {
		t.Errorf("got %q", &out)
	}
}

func TestACommandLineGivesAShellItsWords(t *testing.T) {
	line := CommandLine("resume", "it's $(echo a) b;*", "")
	out, err := exec.Command("sh", "-c", `confd() { printf '<%s>' "$@"; }; `+line).Output()
	if string(out) != "<resume><it's $(echo a) b;*><>" {
		t.Errorf("%s gave %q, %v", line, out, err)
	}
}
