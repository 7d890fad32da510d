// Package monitor shows how a running confd stands over HTTP, and asks one that does.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/confd/confd/internal/display"
	"github.com/confd/confd/resource/status"
)

const (
	// serverName in the Server header tells confd from whatever else may have the port.
	serverName  = "confd"
	aliveLimit  = 3 * time.Second
	answerLimit = 8 * time.Second // under the 10 s that Prometheus waits by default
	// maxConnections keeps clients from using up the descriptors that rendering needs.
	maxConnections = 256
	maxHeaderBytes = 16 << 10
)

// Source is what the server shows. Its functions are called from many goroutines.
type Source struct {
	Report  func() status.Report
	Alive   func(context.Context) error // returns nil once the main loop has answered
	Version string
}

// Server serves /metrics, /health, /ready and /status.
type Server struct {
	http *http.Server
	addr string
	done chan struct{}
}

// Serve listens on addr, the value of -metrics-addr, and answers until Close.
func Serve(addr string, src Source, log *slog.Logger) (*Server, error) {
	listener, err := listen(addr)
	if err != nil {
		return nil, err
	}
	s := &Server{addr: listener.Addr().String(), done: make(chan struct{}), http: &http.Server{
		Handler:        routes(src, log),
		ReadTimeout:    5 * time.Second,
		WriteTimeout:   2 * answerLimit,
		IdleTimeout:    30 * time.Second,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error(fmt.Sprintf("Stopped serving -metrics-addr %s: %v", s.addr, err))
		}
	}()
	return s, nil
}

func listen(addr string) (net.Listener, error) {
	host, port, err := splitAddress(addr)
	if err != nil {
		return nil, err
	}
	addr = net.JoinHostPort(host, port)
	listener, err := net.Listen("tcp", addr)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("-metrics-addr %s is already in use; stop the process that uses it, perhaps another confd, or choose another port", addr)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("-metrics-addr %s is not an address of this machine; write :%s for every interface", addr, port)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("-metrics-addr %s is not permitted to this user; choose a port above 1023", addr)
	}
	return nil, fmt.Errorf("cannot listen on -metrics-addr %s: %w", addr, cause(err))
}

// Addr returns the address in use, with the port that was chosen for port 0.
func (s *Server) Addr() string { return s.addr }

// Close frees the port and drops the requests under way.
func (s *Server) Close() {
	_ = s.http.Close() // a listener that fails to close is of no further use either
	<-s.done
}

func routes(src Source, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics(src, log))
	mux.HandleFunc("GET /health", src.health)
	mux.HandleFunc("GET /ready", src.ready)
	mux.HandleFunc("GET /status", src.status)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		say(w, http.StatusOK, "confd serves /metrics, /health, /ready and /status")
	})
	limited := http.TimeoutHandler(mux, answerLimit, "confd did not answer in time\n")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", serverName)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		limited.ServeHTTP(w, r)
	})
}

func say(w http.ResponseWriter, code int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, display.Printable(line))
}

func (src Source) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), aliveLimit)
	defer cancel()
	if err := src.Alive(ctx); err != nil {
		say(w, http.StatusServiceUnavailable, "the main loop does not answer: "+err.Error())
		return
	}
	say(w, http.StatusOK, "ok")
}

func (src Source) ready(w http.ResponseWriter, _ *http.Request) {
	report, code := src.Report(), http.StatusOK
	if !report.Ready {
		code = http.StatusServiceUnavailable
	}
	say(w, code, report.Summary())
}

func (src Source) status(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = display.JSON(w, display.Listed(src.Report())) // fails only if the client has gone
}
