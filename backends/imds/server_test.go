package imds

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const ttlHeader = "X-aws-ec2-metadata-token-ttl-seconds"

type values = map[string]string

// server stands in for the metadata service, as AWS's user guide describes it.
type server struct {
	*httptest.Server
	mu     sync.Mutex
	items  values // by key under meta-data
	tokens int
	asked  []string
	// fault returns a status to answer with, or 0. It runs under the lock.
	fault func(r *http.Request) int
}

func start(t *testing.T, items values) (*server, *backend) {
	s := &server{items: values{"/instance-id": "i-0abc"}}
	maps.Copy(s.items, items)
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s, open(t, s.URL)
}

func open(t *testing.T, url string) *backend {
	t.Helper()
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("%q is not on loopback", url)
	}
	b := newBackend(url, time.Minute, time.Millisecond)
	t.Cleanup(func() { b.Close() })
	return b
}

func (s *server) with(act func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	act()
}

func (s *server) fail(fault func(*http.Request) int) { s.with(func() { s.fault = fault }) }

// gets returns the paths asked for since the last call, sorted.
func (s *server) gets() (paths string) {
	s.with(func() { paths, s.asked = strings.Join(slices.Sorted(slices.Values(s.asked)), " "), nil })
	return paths
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.with(func() {
		status, body := s.answer(r)
		w.Header().Set("Location", "/latest/user-data")
		if strings.HasPrefix(body, "token-") {
			w.Header().Set(ttlHeader, r.Header.Get(ttlHeader))
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func (s *server) answer(r *http.Request) (int, string) {
	key := strings.TrimPrefix(r.URL.Path, "/latest/meta-data")
	if r.Method == http.MethodGet {
		s.asked = append(s.asked, key)
	}
	if s.fault != nil {
		if status := s.fault(r); status != 0 {
			return status, "s3cret page"
		}
	}
	if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" {
		if ttl, _ := strconv.Atoi(r.Header.Get(ttlHeader)); ttl < 1 || ttl > 21600 {
			return http.StatusBadRequest, ""
		}
		s.tokens++
		return http.StatusOK, fmt.Sprint("token-", s.tokens)
	}
	if !strings.HasPrefix(r.Header.Get("X-aws-ec2-metadata-token"), "token-") {
		return http.StatusUnauthorized, ""
	}
	if key == "/latest/dynamic/instance-identity/document" {
		return http.StatusOK, `{"region": "eu-west-1"}`
	}
	if value, ok := s.items[key]; ok {
		return http.StatusOK, value
	}
	if names := s.list(key); len(names) > 0 {
		return http.StatusOK, strings.Join(names, "\n")
	}
	return http.StatusNotFound, ""
}

func (s *server) list(folder string) (names []string) {
	for key := range s.items {
		if rest, ok := strings.CutPrefix(key, folder); ok && strings.HasSuffix(folder, "/") {
			name := strings.SplitAfter(rest, "/")[0]
			if folder == "/public-keys/" {
				name = strings.TrimSuffix(name, "/") + "=my=key"
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
