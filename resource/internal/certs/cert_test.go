package certs

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func issued(t *testing.T) (c backends.Certificate, from, to time.Time) {
	files := testserver.NewCA(t).Issue("web")
	cert, _ := os.ReadFile(files.CertFile)
	key, _ := os.ReadFile(files.KeyFile)
	c = backends.Certificate{Cert: string(cert), Key: string(key), CA: "ca\n", CAChain: []string{"ca\n"}}
	parsed, from, err := parse(c)
	if err != nil {
		t.Fatal(err)
	}
	return c, from, parsed.expires
}

func TestRenewalIsAtAboutTwoThirds(t *testing.T) {
	c, from, to := issued(t)
	life := to.Sub(from)
	for name, at := range map[string]struct {
		now  time.Time
		left time.Duration
	}{
		"a start that is set back": {from.Add(life / 2), life / 2},
		"a clock that is behind":   {from.Add(-100 * life), life},
	} {
		times := map[time.Time]bool{}
		for range 100 {
			cert, err := received(c, at.now)
			if err != nil {
				t.Fatal(err)
			}
			if share := float64(cert.renews.Sub(at.now)) / float64(at.left); share < 0.629 || share > 0.701 {
				t.Errorf("with %s, it is renewed at %.3f of its life", name, share)
			}
			times[cert.renews] = true
		}
		if len(times) < 50 {
			t.Errorf("with %s, there are only %d different times", name, len(times))
		}
	}
	if _, err := received(c, to); !errors.Is(err, errExpiredOnArrival) {
		t.Errorf("with a clock that is ahead: %v", err)
	}
	other, _, _ := issued(t)
	if _, err := received(backends.Certificate{Cert: c.Cert, Key: other.Key}, from); err == nil {
		t.Error("another certificate's key is accepted")
	}
}

func TestTheFolderKeepsACertificateUntilItExpires(t *testing.T) {
	c, from, to := issued(t)
	cert, _ := received(c, from)
	kept := folder(t.TempDir() + "/new")
	if err := kept.write("id", cert); err != nil {
		t.Fatal(err)
	}
	kept.sweep(to.Add(-time.Second))
	if got, err := kept.read("id"); err != nil || got.Key != c.Key || got.CAChain[0] != "ca\n" || !got.renews.Equal(cert.renews) {
		t.Fatalf("it is not read back: %v", err)
	}
	kept.sweep(to)
	if got, err := kept.read("id"); got != nil || err != nil {
		t.Errorf("it is still there: %v", err)
	}
}
