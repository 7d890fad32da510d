package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
)

type values = map[string]string

func testScopes(t *testing.T, s Store) {
	s.Put(values{"/app/name": "shop", "/app/db/host": "db1", "/app/db/port": "5432", "/other/x": "1", "/third/y": "2"})
	db := values{"/app/db/host": "db1", "/app/db/port": "5432"}
	scopes := []backends.Scope{
		scope("/app"), scope("/app/db"), scope("/app/name"), scope("/absent"), scope("/other", "third/"), scope(),
		{Prefix: "/app", Keys: []string{"/db"}},
	}
	want := []values{
		{"/app/name": "shop", "/app/db/host": "db1", "/app/db/port": "5432"}, db, {"/app/name": "shop"}, {},
		{"/other/x": "1", "/third/y": "2"}, {}, {"/db/host": "db1", "/db/port": "5432"},
	}
	// A scope shows the same whether it is read alone or beside overlapping ones.
	wantRead(t, s, scopes, want...)
	for i := range scopes {
		wantRead(t, s, scopes[i:i+1], want[i])
	}
}

func testValues(t *testing.T, s Store) {
	want := values{
		"/app/lines": "one\r\ntwo\n", "/app/spaces": "  padded\t", "/app/unicode": "café ☕ 日本",
		"/app/shell": `$(id) "a" 'b' \n; {{.x}}`, "/app/json": `{"a":[1,2.50]}`, "/app/number": "007",
		"/app/long": strings.Repeat("x", 4000),
	}
	if !s.NoEmptyValues {
		want["/app/empty"] = ""
	}
	s.Put(want)
	wantRead(t, s, []backends.Scope{scope("/app")}, want)
}

func testManyKeys(t *testing.T, s Store) {
	want := values{}
	for i := range cmp.Or(s.Many, 2500) {
		want[fmt.Sprintf("/app/s%d/e%d", i/10, i%10)] = strconv.Itoa(i)
	}
	s.Put(want)
	wantRead(t, s, []backends.Scope{scope("/app")}, want)
}

func testCancelledRead(t *testing.T, s Store) {
	s.Put(values{"/app/a": "1"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if state, err := s.Backend.Read(ctx, []string{"/app"}); err == nil {
		t.Errorf("a cancelled Read returned %d pairs and no error", len(state.Pairs))
	}
	wantRead(t, s, []backends.Scope{scope("/app")}, values{"/app/a": "1"})
}

func testChanges(t *testing.T, s Store) {
	s.Put(values{"/app/a": "1", "/other/x": "1"})
	f := Follow(t, s.Backend, scope("/app"), scope("/late"))
	f.Await(values{"/app/a": "1"}, values{})

	s.Put(values{"/app/a": "2", "/app/deep/er/b": "3", "/other/x": "2"})
	f.Await(values{"/app/a": "2", "/app/deep/er/b": "3"}, values{})
	s.Put(values{"/late/c": "4"})
	f.Await(values{"/app/a": "2", "/app/deep/er/b": "3"}, values{"/late/c": "4"})
	s.Delete("/app/a")
	f.Await(values{"/app/deep/er/b": "3"})
	s.Delete("/app/deep/er/b", "/late/c")
	f.Await(values{}, values{})
	s.Put(values{"/app/a": "5"})
	f.Await(values{"/app/a": "5"}, values{})
}

// testBurst starts to follow in the middle of a burst, where a gap between the
// first read and the watch would lose a key.
func testBurst(t *testing.T, s Store) {
	var f *Follower
	want := values{}
	for i := range 100 {
		if i == 20 {
			f = Follow(t, s.Backend, scope("/app"))
		}
		key, n := fmt.Sprintf("/app/k%d", i), strconv.Itoa(i)
		s.Put(values{key: n, "/app/last": n})
		want[key], want["/app/last"] = n, n
	}
	f.Await(want)
}

func testAtomicChanges(t *testing.T, s Store) {
	if !s.Atomic {
		t.Skip("this store has no atomic change of several keys")
	}
	s.Put(values{"/cert/n": "0", "/key/n": "0"})
	f := Follow(t, s.Backend, scope("/cert"), scope("/key"))
	for i := range 20 {
		n := strconv.Itoa(i)
		s.Put(values{"/cert/n": n, "/key/n": n})
		f.await(func(r []backends.Reading) {
			if cert, key := contents(r[0])["/cert/n"], contents(r[1])["/key/n"]; cert != key {
				t.Errorf("half of a change was seen: %q beside %q", cert, key)
			}
		}, []values{{"/cert/n": n}, {"/key/n": n}})
	}
}

func testOutage(t *testing.T, s Store) {
	if s.Break == nil {
		t.Skip("this store cannot fail")
	}
	const secret = "s3cret-value"
	s.Put(values{"/app/a": secret})
	before := Follow(t, s.Backend, scope("/app"))
	before.Await(values{"/app/a": secret})

	mend := s.Break()
	during := Follow(t, s.Backend, scope("/app"))
	state, err := s.Backend.Read(t.Context(), []string{"/app"})
	switch {
	case err == nil:
		t.Errorf("a broken store read as %d pairs and no error", len(state.Pairs))
	case strings.Contains(err.Error(), secret):
		t.Errorf("the error shows a value: %v", err)
	case errors.Is(err, backends.ErrRefused):
		t.Errorf("an outage is marked as a refusal: %v", err)
	}
	before.Unchanged()
	during.Unchanged()

	mend()
	during.Await(values{"/app/a": secret})
	s.Put(values{"/app/b": "2"})
	before.Await(values{"/app/a": secret, "/app/b": "2"})
	during.Await(values{"/app/a": secret, "/app/b": "2"})
}
