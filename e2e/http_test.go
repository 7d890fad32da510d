package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

// client opens a connection for each request, so that each sees the newest config.
var client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// upstream starts a server that answers with its name, and returns its address.
func upstream(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// get returns the body of a good answer, and otherwise its status or the error.
func get(addr, host string) string {
	req, _ := http.NewRequest(http.MethodGet, "http://"+addr, nil)
	req.Host = host
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return fmt.Sprint(resp.StatusCode)
	}
	return string(body)
}

// awaitAnswers waits until a run of requests gets just these answers, sorted.
func awaitAnswers(t *testing.T, addr, host string, want ...string) {
	t.Helper()
	testserver.Eventually(t, func() error {
		seen := map[string]bool{}
		for range 12 {
			seen[get(addr, host)] = true
		}
		return equal("the set of answers from "+host, strings.Join(slices.Sorted(maps.Keys(seen)), " "), strings.Join(want, " "))
	})
}
