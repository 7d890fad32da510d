package kubernetes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// silence is how long the server may say nothing in answer to a request or a ping.
const silence = 8 * time.Second

// quietLibrary keeps client-go's own lines off stderr. What matters of them comes back as errors.
var quietLibrary = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// client is the connections that have been made with one reading of the credentials.
type client struct {
	server    *url.URL
	transport *http.Transport
	// authorized is transport with the credentials. It follows no redirect, which would take them along.
	authorized http.RoundTripper
	// authority stands for the cluster's CA, which is all that tells two clusters apart to an account with few rights.
	authority string
}

func newClient(config *rest.Config) (*client, error) {
	quietLibrary()
	config.UserAgent = "confd"
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	// client-go's ready-made transport is shared by the process, and takes 45 s to notice a silent connection.
	c := &client{server: server, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableCompression: config.DisableCompression,
		TLSHandshakeTimeout: 2 * silence, IdleConnTimeout: time.Minute,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: silence},
	}}
	if config.Proxy != nil {
		c.transport.Proxy = config.Proxy
	}
	if c.authorized, err = rest.HTTPWrappersForConfig(config, c.transport); err != nil {
		return nil, err
	}
	err = rest.LoadTLSFiles(config)
	c.authority = hash(string(config.CAData))
	return c, err
}

// send ends with the request's context even while an exec plugin, which knows of none, is running.
func (c *client) send(req *http.Request) (*http.Response, error) {
	type result struct {
		resp *http.Response
		err  error
	}
	ctx, done := req.Context(), make(chan result)
	go func() {
		resp, err := c.authorized.RoundTrip(req)
		select {
		case done <- result{resp, err}:
		case <-ctx.Done():
			if err == nil {
				resp.Body.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.resp, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// hash is short enough for the value of a label.
func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }
