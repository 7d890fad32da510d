package template

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	text "text/template"
	"time"
)

// dnsTimeout leaves the system's resolver time to pass over a dead name server.
const dnsTimeout = 30 * time.Second

// resolver says how DNS is reached.
type resolver struct {
	server  string // replaces the system's name servers unless empty
	timeout time.Duration
}

func (r resolver) net() *net.Resolver {
	return &net.Resolver{PreferGo: r.server != "", Dial: r.dial}
}

// dial closes the connection when ctx ends: package net would wait out its own timeout.
func (r resolver) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if r.server != "" {
		address = r.server
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (t *Template) dnsFuncs() text.FuncMap {
	return text.FuncMap{
		"lookupIP":   func(host string) []string { return t.lookupIP("lookupIP", host, "") },
		"lookupIPV4": func(host string) []string { return t.lookupIP("lookupIPV4", host, ".") },
		"lookupIPV6": func(host string) []string { return t.lookupIP("lookupIPV6", host, ":") },
		"lookupSRV":  t.lookupSRV,
	}
}

// lookupIP returns the addresses of host that are written with separator, sorted as text.
func (t *Template) lookupIP(function, host, separator string) []string {
	ctx, cancel := context.WithTimeout(t.run.ctx, t.resolver.timeout)
	defer cancel()
	addrs, err := t.resolver.net().LookupIPAddr(ctx, host)
	if err != nil {
		t.lookupFailed(function, host, err)
		return nil
	}
	var found []string
	for _, addr := range addrs {
		if ip := addr.IP.String(); strings.Contains(ip, separator) {
			found = append(found, ip)
		}
	}
	slices.Sort(found)
	return found
}

// lookupSRV sorts records as text, by their fields run together.
func (t *Template) lookupSRV(service, proto, name string) []*net.SRV {
	ctx, cancel := context.WithTimeout(t.run.ctx, t.resolver.timeout)
	defer cancel()
	_, records, err := t.resolver.net().LookupSRV(ctx, service, proto, name)
	if err != nil {
		t.lookupFailed("lookupSRV", service, err)
		return []*net.SRV{}
	}
	order := func(r *net.SRV) string { return fmt.Sprintf("%s%d%d%d", r.Target, r.Port, r.Priority, r.Weight) }
	slices.SortFunc(records, func(a, b *net.SRV) int { return strings.Compare(order(a), order(b)) })
	return records
}

// lookupFailed tells an outage from a name that does not exist, since both give an empty list.
func (t *Template) lookupFailed(function, argument string, err error) {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || t.run.ctx.Err() != nil {
		return
	}
	t.hint(hintDNS, function, argument, func() fault {
		return fault{"DNS gave no usable answer, so the list is empty", "check this machine's name servers"}
	})
}
