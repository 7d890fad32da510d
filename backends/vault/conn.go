package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends/internal/connect"
)

// parallel is how many requests one read has under way.
const parallel = 8

// conn is a client of one node. It lasts for one read, so that each read sees
// renewed certificates and none inherits a connection that has gone silent.
type conn struct {
	node      connect.Node
	client    *api.Client
	transport *http.Transport
	timeout   time.Duration
	// documents lets an answer be a document, as those of some engines are.
	documents bool
}

func (b *backend) connect(node connect.Node) (*conn, error) {
	files, err := b.tls.Config()
	if err != nil {
		return nil, err
	}
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, badVariable(config.Error)
	}
	transport := config.HttpClient.Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost = parallel
	tls := transport.TLSClientConfig
	tls.InsecureSkipVerify = tls.InsecureSkipVerify || files.InsecureSkipVerify
	if files.RootCAs != nil {
		tls.RootCAs = files.RootCAs
	}
	if files.GetClientCertificate != nil {
		tls.GetClientCertificate = files.GetClientCertificate
	}
	config.Address, config.AgentAddress = node.String(), ""
	config.Timeout = 0 // each request has a watchdog
	// The feed retries failures, but starting over would never get a long read
	// past a rate limit. Without a Backoff the waits are short whatever Vault asks for.
	config.Backoff = nil
	config.CheckRetry = func(_ context.Context, r *http.Response, err error) (bool, error) {
		return err == nil && (r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusPreconditionFailed), nil
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, badVariable(err)
	}
	client.ClearToken()
	client.SetNamespace(b.namespace)
	client.SetWrappingLookupFunc(func(_, _ string) string { return "" }) // VAULT_WRAP_TTL would hide every reply
	return &conn{node: node, client: client, transport: transport, timeout: b.timeout}, nil
}

func badVariable(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("the proxy's address: %w", quoting.Err)
	}
	return fmt.Errorf("%w; check the VAULT_* variables", err)
}

// within returns a client with another time limit. It keeps the token that c has now.
func (c conn) within(timeout time.Duration) *conn {
	c.client, c.timeout = c.client.WithRequestCallbacks(), timeout
	return &c
}

func (c *conn) close() { c.transport.CloseIdleConnections() }

// reply is the body of an answer. The library's own parsing takes several failures for "nothing there".
type reply struct {
	api.Secret
	Errors []string `json:"errors"`
	// These are in answers about health.
	Sealed    *bool  `json:"sealed"`
	Standby   bool   `json:"standby"`
	ClusterID string `json:"cluster_id"`

	// document is a whole answer that is no secret in JSON, such as a certificate.
	document []byte
	agent    agentHeaders
}

// get returns nil only if Vault says that nothing is at path.
func (c *conn) get(ctx context.Context, path string, query url.Values) (*reply, error) {
	r, err := c.send(ctx, func(ctx context.Context) (*api.Response, error) {
		return c.client.Logical().ReadRawWithDataWithContext(ctx, path, query)
	})
	if err == nil && r != nil && r.Data == nil && r.document == nil {
		return nil, notVault(http.StatusOK)
	}
	return r, err
}

// fetch is get for a path that must exist.
func (c *conn) fetch(ctx context.Context, path string) (*reply, error) {
	return required(c.get(ctx, path, nil))
}

func (c *conn) post(ctx context.Context, path string, fields map[string]any) (*reply, error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return required(c.send(ctx, func(ctx context.Context) (*api.Response, error) {
		return c.uncached().client.Logical().WriteRawWithContext(ctx, path, body)
	}))
}

func required(r *reply, err error) (*reply, error) {
	if r == nil && err == nil {
		err = &refusal{status: http.StatusNotFound, text: "not found"}
	}
	return r, err
}

func (c *conn) send(ctx context.Context, request func(context.Context) (*api.Response, error)) (*reply, error) {
	watchdog := connect.NewWatchdog(c.timeout)
	ctx, done := watchdog.Guard(ctx)
	response, err := request(ctx)
	var body []byte
	if response != nil {
		if _, answered := errors.AsType[*api.ResponseError](err); err == nil || answered {
			body, err = io.ReadAll(watchdog.Reader(response.Body))
		}
		response.Body.Close()
	}
	if err = done(err); err != nil {
		return nil, c.node.Explain(err)
	}
	if c.documents && isDocument(response.Response, body) {
		return &reply{document: body}, nil
	}
	r, err := parseReply(response.StatusCode, body)
	if r != nil {
		r.agent = parseAgentHeaders(response.Header)
	}
	return r, err
}

// isDocument is false for a web page, which comes from a proxy, and for JSON that was cut short.
func isDocument(response *http.Response, body []byte) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode != http.StatusOK || len(body) == 0 || kind == "" || kind == "text/html" {
		return false
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return kind != "application/json"
	}
	return fields["data"] == nil && fields["errors"] == nil
}
