package template

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

// Machine stands in for all that a template can learn of the machine, so that a test gives the same files everywhere.
type Machine struct {
	Env      map[string]string
	Now      time.Time
	Hostname string
	// Files are the paths that exist.
	Files []string
	// Interfaces has the addresses of each network interface.
	Interfaces map[string][]net.IP
	// Hosts and Services are the answers of DNS, by name in lower case and without a final dot. Any other name is an error.
	Hosts    map[string][]net.IP
	Services map[string][]net.SRV
}

// LookupEnv is [os.LookupEnv] for m, or for the real machine if m is nil.
func (m *Machine) LookupEnv(name string) (string, bool) {
	if m == nil {
		return os.LookupEnv(name)
	}
	value, set := m.Env[name]
	return value, set
}

func (m *Machine) getenv(name string) string {
	value, _ := m.LookupEnv(name)
	return value
}

// function returns what takes the place of the function of that name, or nil.
func (m *Machine) function(name string) any {
	if m == nil {
		return nil
	}
	switch name {
	case "datetime", "now":
		return func() time.Time { return m.Now }
	case "ago":
		return m.ago
	case "durationRound":
		return func(value any) string {
			if then, isTime := value.(time.Time); isTime {
				value = int64(m.Now.Sub(then))
			}
			return sprigTable()[name].(func(any) string)(untyped(value))
		}
	case "env":
		return m.getenv
	case "expandenv":
		return func(text string) string { return os.Expand(text, m.getenv) }
	case "hostname":
		return func() string { return m.Hostname }
	case "fileExists":
		return func(path string) bool { return slices.Contains(m.Files, path) }
	}
	return nil
}

func (m *Machine) ago(value any) (string, error) {
	then, err := asTime(untyped(value))
	return m.Now.Sub(then).Round(time.Second).String(), err
}

// DNSName is the form that names have in Hosts and Services.
func DNSName(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

func (t *Template) unanswered(name string) error {
	return fault{fmt.Sprintf("the test has no answer for %q", t.mask(name)), "add the name to [dns] in its test.toml, with [] if it does not exist"}
}

func (t *Template) givenIPs(network, host string) (found []string, err error) {
	ips, given := t.opts.Machine.Hosts[DNSName(host)]
	if ip := net.ParseIP(host); ip != nil {
		ips = []net.IP{ip}
	} else if !given {
		return nil, t.unanswered(host)
	}
	for _, ip := range ips {
		if network == "ip" || (network == "ip4") == (ip.To4() != nil) {
			found = append(found, ip.String())
		}
	}
	slices.Sort(found)
	return found, nil
}

func (t *Template) givenSRV(service, proto, name string) (records []*net.SRV, err error) {
	if cmp.Or(service, proto) != "" {
		name = "_" + service + "._" + proto + "." + name
	}
	given, ok := t.opts.Machine.Services[DNSName(name)]
	if !ok {
		return nil, t.unanswered(name)
	}
	for _, record := range given {
		records = append(records, &record)
	}
	return records, nil
}

// Environ returns the variables of m as NAME=VALUE, and none if m is nil.
func (m *Machine) Environ() (entries []string) {
	if m != nil {
		for name, value := range m.Env {
			entries = append(entries, name+"="+value)
		}
	}
	return entries
}

// addresses returns those of a network interface of m, or of the real machine if m is nil.
func (m *Machine) addresses(name string) (addrs []net.Addr, err error) {
	if m == nil {
		iface, err := net.InterfaceByName(name)
		if err != nil {
			return nil, err
		}
		return iface.Addrs()
	}
	ips, given := m.Interfaces[name]
	if !given {
		return nil, os.ErrNotExist
	}
	for _, ip := range ips {
		addrs = append(addrs, &net.IPAddr{IP: ip})
	}
	return addrs, nil
}
