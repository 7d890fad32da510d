package keypath

import (
	"strings"
	"testing"
)

func TestCommonStart(t *testing.T) {
	for prefixes, want := range map[string]string{
		"/": "/", "/ /a": "/", "/app": "/app", "/app /app/db /apple": "/app", "/cert /key": "/",
		"/a/b/c /a/b/d": "/a/b/", "/a/b1 /a/b2": "/a/", "/a-b /a/b": "/",
	} {
		if got := CommonStart(strings.Fields(prefixes)); got != want {
			t.Errorf("the common start of %s is %q, want %q", prefixes, got, want)
		}
	}
}
