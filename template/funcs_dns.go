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
	// Without StrictErrors, a failed query is passed over for the next search domain.
	return &net.Resolver{PreferGo: r.server != "", StrictErrors: true, Dial: r.dial}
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
		"lookupIP":   func(host string) ([]string, error) { return t.lookupIP("ip", host) },
		"lookupIPV4": func(host string) ([]string, error) { return t.lookupIP("ip4", host) },
		"lookupIPV6": func(host string) ([]string, error) { return t.lookupIP("ip6", host) },
		"lookupSRV":  t.lookupSRV,
	}
}

// lookupIP returns the addresses of host, sorted as text. Network is "ip", "ip4" or "ip6".
func (t *Template) lookupIP(network, host string) ([]string, error) {
	if t.opts.Machine != nil {
		return t.givenIPs(network, host)
	}
	ctx, cancel := context.WithTimeout(t.run.ctx, t.resolver.timeout)
	defer cancel()
	ips, err := t.resolver.net().LookupIP(ctx, network, host)
	var found []string
	v4 := 0
	for _, ip := range ips {
		if found = append(found, ip.String()); ip.To4() != nil {
			v4++
		}
	}
	// Package net hides a refusal of one family's query if the other's is answered.
	if network == "ip" && err == nil && v4 == 0 {
		_, err = t.resolver.net().LookupIP(ctx, "ip4", host)
	} else if network == "ip" && err == nil && v4 == len(ips) {
		_, err = t.resolver.net().LookupIP(ctx, "ip6", host)
	}
	slices.Sort(found)
	return found, t.dnsFault(ctx, host, err)
}

// lookupSRV sorts records as text, by their fields run together.
func (t *Template) lookupSRV(service, proto, name string) ([]*net.SRV, error) {
	ask := t.askSRV
	if t.opts.Machine != nil {
		ask = t.givenSRV
	}
	records, err := ask(service, proto, name)
	if len(records) == 0 {
		return []*net.SRV{}, err
	}
	order := func(r *net.SRV) string { return fmt.Sprintf("%s%d%d%d", r.Target, r.Port, r.Priority, r.Weight) }
	slices.SortFunc(records, func(a, b *net.SRV) int { return strings.Compare(order(a), order(b)) })
	return records, nil
}

func (t *Template) askSRV(service, proto, name string) ([]*net.SRV, error) {
	ctx, cancel := context.WithTimeout(t.run.ctx, t.resolver.timeout)
	defer cancel()
	_, records, err := t.resolver.net().LookupSRV(ctx, service, proto, name)
	if err != nil {
		return nil, t.dnsFault(ctx, name, err)
	}
	return records, nil
}

// dnsFault words err, or returns nil if it only says that name has no such record.
func (t *Template) dnsFault(ctx context.Context, name string, err error) error {
	dns, fromDNS := errors.AsType[*net.DNSError](err)
	_, otherFamily := errors.AsType[*net.AddrError](err) // as for an address, or a name in the hosts file
	if err == nil || otherFamily || fromDNS && dns.IsNotFound {
		return nil
	}
	cause := "the name server cannot be reached"
	switch {
	case ctx.Err() != nil, fromDNS && dns.IsTimeout:
		cause = "the name server did not answer in time"
	case !fromDNS || !strings.Contains(dns.Err, "udp") && !strings.Contains(dns.Err, "tcp"): // a socket's error is kept only as text
		cause = "the name server answered with an error"
	}
	return fault{fmt.Sprintf("the lookup of %q failed, because %s", t.mask(name), cause), "check this machine's name servers"}
}
