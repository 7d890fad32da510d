package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/internal/members"
	"github.com/confd/confd/internal/textfile"
)

// callsAtOnce bounds the load on Heat and Nova.
const callsAtOnce = 16

type cloud struct {
	heat, nova *gophercloud.ServiceClient
}

func connect(ctx context.Context) (*cloud, error) {
	auth, err := authOptions()
	if err != nil {
		return nil, err
	}
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return nil, errors.New("OS_AUTH_URL must be a whole URL, such as https://HOST:5000/v3")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = callsAtOnce
	if transport.TLSClientConfig, err = tlsConfig(); err != nil {
		return nil, err
	}
	provider.HTTPClient.Transport = transport
	err = call(ctx, "Keystone", func() error { return openstack.AuthenticateV3(ctx, provider, &auth, gophercloud.EndpointOpts{}) })
	if err != nil {
		return nil, err
	}
	c := &cloud{}
	if c.heat, err = service(provider, "orchestration"); err == nil {
		c.nova, err = service(provider, "compute")
	}
	return c, err
}

// authOptions reads the variables of an openrc file. gophercloud's own reader lacks those for domains.
func authOptions() (gophercloud.AuthOptions, error) {
	env := os.Getenv
	auth := gophercloud.AuthOptions{
		IdentityEndpoint:            env("OS_AUTH_URL"),
		UserID:                      cmp.Or(env("OS_USER_ID"), env("OS_USERID")),
		ApplicationCredentialID:     env("OS_APPLICATION_CREDENTIAL_ID"),
		ApplicationCredentialName:   env("OS_APPLICATION_CREDENTIAL_NAME"),
		ApplicationCredentialSecret: env("OS_APPLICATION_CREDENTIAL_SECRET"),
		Scope:                       &gophercloud.AuthScope{},
	}
	if auth.UserID == "" {
		auth.Username = env("OS_USERNAME")
		auth.DomainID, auth.DomainName = domain("OS_USER_")
	}
	switch {
	case auth.IdentityEndpoint == "":
		return auth, errors.New("OS_AUTH_URL is not set; give confd the OS_* variables of an openrc file")
	case auth.ApplicationCredentialSecret != "":
		return auth, nil // it has its own scope, and Keystone refuses another
	case env("OS_PASSWORD") == "":
		return auth, errors.New("neither OS_APPLICATION_CREDENTIAL_SECRET nor OS_PASSWORD is set")
	}
	auth.Password = env("OS_PASSWORD")
	if auth.Scope.ProjectID = cmp.Or(env("OS_PROJECT_ID"), env("OS_TENANT_ID")); auth.Scope.ProjectID == "" {
		if auth.Scope.ProjectName = cmp.Or(env("OS_PROJECT_NAME"), env("OS_TENANT_NAME")); auth.Scope.ProjectName != "" {
			auth.Scope.DomainID, auth.Scope.DomainName = domain("OS_PROJECT_")
		}
	}
	return auth, nil
}

// domain returns either the ID or the name of the user's or the project's domain.
func domain(own string) (id, name string) {
	for _, prefix := range []string{own, "OS_"} {
		if id := os.Getenv(prefix + "DOMAIN_ID"); id != "" {
			return id, ""
		}
		if name := os.Getenv(prefix + "DOMAIN_NAME"); name != "" {
			return "", name
		}
	}
	return "default", ""
}

func tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if path := os.Getenv("OS_CACERT"); path != "" {
		pem, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("OS_CACERT: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OS_CACERT: %s holds no PEM certificate", path)
		}
	}
	if path := os.Getenv("OS_CERT"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, cmp.Or(os.Getenv("OS_KEY"), path))
		if err != nil {
			return nil, fmt.Errorf("OS_CERT and OS_KEY: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// service takes the catalog's URL as it is, which saves discovering versions on every read.
func service(provider *gophercloud.ProviderClient, kind string) (*gophercloud.ServiceClient, error) {
	region := cmp.Or(os.Getenv("CONFD_REGION"), os.Getenv("OS_REGION_NAME"))
	face := strings.TrimSuffix(cmp.Or(os.Getenv("OS_INTERFACE"), os.Getenv("OS_ENDPOINT_TYPE"), "public"), "URL")
	endpoint, err := provider.EndpointLocator(gophercloud.EndpointOpts{Type: kind, Region: region, Availability: gophercloud.Availability(face)})
	if err != nil {
		return nil, fmt.Errorf("the catalog has no %s service with interface %q and region %q; check OS_INTERFACE, OS_REGION_NAME and the project", kind, face, region)
	}
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint, Type: kind}, nil
}

// errAbsent is a service's own word that a thing does not exist, which a 404 from a wrong URL is not.
var errAbsent = errors.New("it does not exist")

func get(ctx context.Context, name string, client *gophercloud.ServiceClient, into any, query url.Values, path ...string) error {
	for i, part := range path {
		path[i] = url.PathEscape(part)
	}
	address := strings.TrimSuffix(client.ServiceURL(path...)+"?"+query.Encode(), "?")
	return call(ctx, name, func() error {
		_, err := client.Get(ctx, address, into, nil) //nolint:bodyclose // gophercloud closes it
		return err
	})
}

// call waits out throttling, and words errors without the answer's body, which gophercloud quotes.
func call(ctx context.Context, name string, do func() error) error {
	_, err := members.Retry(ctx, func() (any, error) { return nil, explain(name, do()) })
	return err
}

func explain(name string, err error) error {
	answer, refused := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	status, body := answer.Actual, string(answer.Body)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer in time", name)
	case strings.Contains(err.Error(), "x509:"):
		return fmt.Errorf("%s: %w; check OS_CACERT", name, err)
	case strings.Contains(err.Error(), "remote error: tls:") && strings.Contains(err.Error(), "certificate"):
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%s: %w; check OS_CERT and OS_KEY", name, err))
	case !refused:
		return fmt.Errorf("%s: %w", name, err)
	case status == http.StatusNotFound && (strings.Contains(body, "itemNotFound") || strings.Contains(body, "EntityNotFound") || strings.Contains(body, "StackNotFound")):
		return errAbsent
	}
	err = fmt.Errorf("%s answered HTTP %d at %s", name, status, answer.URL)
	switch {
	case status == http.StatusUnauthorized:
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%w; check the credentials in the OS_* variables", err))
	case status == http.StatusForbidden:
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%w; give the user a role that may read stacks and servers", err))
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return members.Passing(err)
	}
	return err
}

// gather runs each for all the items side by side, and joins the results.
func gather[In, Out any](ctx context.Context, items []In, each func(context.Context, In) ([]Out, error)) ([]Out, error) {
	results, err := fanout.Map(ctx, callsAtOnce, items, each)
	if err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}
