package apply

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/confd/confd/resource/status"
)

// longestPEM bounds what is read of a file in the search for keys and certificates.
const longestPEM = 16 << 20

// ErrUnpaired is why a change that would leave the other half of a pair behind is held.
var ErrUnpaired = errors.New("a certificate and its key must change together")

// Half is a certificate whose key is not in the same file, or such a key.
type Half struct {
	publicKey string
	isKey     bool
}

func (h Half) other() Half { return Half{h.publicKey, !h.isKey} }

// Halves returns those in content.
func Halves(content []byte) []Half {
	found := map[Half]bool{}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if public, err := x509.MarshalPKIXPublicKey(publicKey(block)); err == nil {
			found[Half{string(public), block.Type != "CERTIFICATE"}] = true
		}
	}
	var halves []Half
	for h := range found {
		if !found[h.other()] {
			halves = append(halves, h)
		}
	}
	return halves
}

// publicKey returns nil unless block is a private key, or a certificate that is not a CA's.
func publicKey(block *pem.Block) crypto.PublicKey {
	var key any
	var err error
	switch block.Type {
	case "CERTIFICATE":
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && !cert.IsCA {
			return cert.PublicKey
		}
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if signer, ok := key.(crypto.Signer); ok && err == nil {
		return signer.Public()
	}
	return nil
}

// HalvesIn returns those in a file. One that cannot be read has none.
func HalvesIn(path string) []Half {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, longestPEM))
	return Halves(content)
}

// Units parts changes, by index and in their order, into the smallest sets that keep each certificate with its key.
func Units(changes []*Change) (units [][]int) {
	sharing := map[string][]int{}
	for i, c := range changes {
		for _, h := range c.Halves {
			sharing[h.publicKey] = append(sharing[h.publicKey], i)
		}
	}
	placed := make([]bool, len(changes))
	for first := range changes {
		var unit []int
		for next := []int{first}; len(next) > 0; next = next[1:] {
			if i := next[0]; !placed[i] {
				placed[i], unit = true, append(unit, i)
				for _, h := range changes[i].Halves {
					next = append(next, sharing[h.publicKey]...)
					delete(sharing, h.publicKey)
				}
			}
		}
		if unit != nil {
			units = append(units, unit)
		}
	}
	return units
}

// Unpaired looks for what the changes have left behind in the group's files.
func (m *Machine) Unpaired(changes []*Change) []error {
	holders := map[Half][]string{}
	for _, dest := range m.GroupDests() {
		for _, h := range HalvesIn(dest) {
			holders[h] = append(holders[h], dest)
		}
	}
	errs := make([]error, len(changes))
	for i, c := range changes {
		for _, h := range c.Halves {
			if files := holders[h.other()]; len(files) > 0 {
				errs[i] = status.During(status.Check, fmt.Errorf("%w, and %s has not changed; see confd status for the reason; confd installs this file as soon as the other one changes",
					ErrUnpaired, strings.Join(files, ", ")))
			}
		}
	}
	return errs
}

// keepPairs takes out the changes that would part a certificate from its key, and reports whether there were any.
func (t *transaction) keepPairs() (dropped bool) {
	for again := true; again && !t.unsound; {
		halves := slices.DeleteFunc(slices.Clone(t.live), func(c *Change) bool { return len(c.Halves) == 0 })
		if again = false; len(halves) == 0 {
			break
		}
		out := map[int]bool{}
		for i, err := range t.Host.Unpaired(halves) {
			if c := halves[i]; err != nil {
				t.live, out[c.Step], again = slices.DeleteFunc(t.live, func(live *Change) bool { return live == c }), true, true
				t.drop(c, Held, err)
			}
		}
		t.live = slices.DeleteFunc(t.live, func(c *Change) bool {
			blocked := slices.ContainsFunc(c.Needs, func(step int) bool { return out[step] })
			if blocked {
				t.drop(c, Blocked, nil)
			}
			return blocked
		})
		dropped = dropped || again
	}
	return dropped
}
