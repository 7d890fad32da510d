package members

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
)

func TestProtocol(t *testing.T) {
	p := Plugin{Description: "Test", Read: func(_ context.Context, groups []string) (map[string][]Member, error) {
		if groups[0] == "bad" {
			return nil, errors.New("two\nlines")
		}
		if groups[0] == "shut" {
			return nil, backends.Mark(backends.ErrRefused, errors.New("denied"))
		}
		return map[string][]Member{strings.Join(groups, "+"): {{ID: "m", Address: "10.0.0.1"}}}, nil
	}}
	for _, c := range []struct {
		args, port string
		status     int
		want       string
	}{
		{"describe", "bad", 0, `{"description":"Test","watch":false}` + "\n"},
		{"read /b /a/m /a", "", 0, `{"/a+b/m/address":"10.0.0.1"}` + "\n"},
		{"read /a", " 080\r", 0, `{"/a/m/address":"10.0.0.1","/a/m/port":"80"}` + "\n"},
		{"read /a", "65536", 1, "from 1 to 65535"},
		{"read / /a", "", 1, "names no group"},
		{"read /bad", "", 1, "two lines\n"},
		{"read /shut", "", 77, "denied"},
		{"watch /a", "", 2, "plugin for confd"},
		{"", "", 2, "plugin for confd"},
	} {
		t.Setenv("CONFD_PORT", c.port)
		var stdout, stderr strings.Builder
		status := p.Main(strings.Fields(c.args), &stdout, &stderr)
		right := stdout.String() == c.want
		if c.status != 0 {
			right = stdout.Len() == 0 && strings.Contains(stderr.String(), c.want)
		}
		if status != c.status || !right {
			t.Errorf("%+v: got status %d, %q and %q", c, status, &stdout, &stderr)
		}
	}
}

func TestRetryTellsWhatItWaitedFor(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	throttled, tries := errors.New("throttled"), 0
	_, err := Retry(ctx, func() (any, error) {
		if tries++; tries == 1 {
			return nil, Passing(throttled)
		}
		cancel()
		return nil, ctx.Err()
	})
	if !errors.Is(err, throttled) || tries != 2 {
		t.Errorf("got %v after %d tries", err, tries)
	}
}
