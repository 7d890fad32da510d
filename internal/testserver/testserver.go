// Package testserver runs real servers on loopback for tests. Whatever it
// starts ends with the test, and whatever goes wrong fails the test.
package testserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is far above any promise, so that load cannot fail a test.
const Patience = 60 * time.Second

// Program returns the path of a program in the module's .cache/bin. If it is
// missing the test is skipped, or with CI=true fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), ".cache", "bin", name)
	if _, err := os.Stat(path); err != nil {
		message := fmt.Sprintf("%s is missing from .cache/bin; run `make test` to get it", name)
		if os.Getenv("CI") == "true" {
			t.Fatal(message)
		}
		t.Skip(message)
	}
	return path
}

// Root returns the root of the module that holds the working directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			t.Fatal("the working directory is not inside a Go module")
		}
		dir = filepath.Dir(dir)
	}
}

// Ports and their guards lie below 32768, where the kernel's own choices begin,
// so that no outgoing connection takes a port while its server is down.
const (
	firstPort = 12000
	portCount = 10000
)

// Port returns a free TCP port that stays the test's own until it ends, whether
// or not anything listens on it.
func Port(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.N(portCount)
		// Listening on a second port is a lock that other processes see, and that a crash releases.
		guard, err := net.Listen("tcp", loopback(port+portCount))
		if err != nil {
			continue
		}
		if trial, err := net.Listen("tcp", loopback(port)); err == nil {
			trial.Close()
			t.Cleanup(func() { guard.Close() })
			return port
		}
		guard.Close()
	}
	t.Fatal("no port is free")
	return 0
}

// Addr returns "127.0.0.1:PORT" for a new [Port].
func Addr(t testing.TB) string {
	t.Helper()
	return loopback(Port(t))
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Eventually calls try until it returns nil. After [Patience] it fails the test with the last error.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
