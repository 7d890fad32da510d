// Package certs has the certificates of pkiCert: one for each request, kept on disk and renewed in time.
package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/confd/confd/backends"
)

// A certificate is renewed between these shares of its life, so that a fleet does not ask in step.
const earliestShare, latestShare = 0.63, 0.70

// Cert is a certificate with its key. It does not change.
type Cert struct {
	backends.Certificate
	serial          string
	renews, expires time.Time
}

// parse checks that the parts belong together, and returns the certificate with the start of its validity.
func parse(c backends.Certificate) (*Cert, time.Time, error) {
	pair, err := tls.X509KeyPair([]byte(c.Cert), []byte(c.Key))
	if err != nil {
		return nil, time.Time{}, errors.New("the answer is not a certificate with its key; check that the path belongs to a PKI secrets engine")
	}
	serial := strings.ReplaceAll(fmt.Sprintf("% x", pair.Leaf.SerialNumber.Bytes()), " ", ":")
	return &Cert{Certificate: c, serial: serial, expires: pair.Leaf.NotAfter}, pair.Leaf.NotBefore, nil
}

// received returns a certificate that has just been issued, with a time for its renewal.
func received(c backends.Certificate, now time.Time) (*Cert, error) {
	cert, notBefore, err := parse(c)
	if err != nil {
		return nil, err
	}
	// Vault sets the start back. It is later than now only if this machine's clock is behind.
	life := min(cert.expires.Sub(now), cert.expires.Sub(notBefore))
	if life <= 0 {
		return nil, errExpiredOnArrival
	}
	share := earliestShare + rand.Float64()*(latestShare-earliestShare)
	cert.renews = now.Round(0).Add(max(time.Duration(float64(life)*share), firstRetry)) // by the wall clock, as its end is
	return cert, nil
}

var errExpiredOnArrival = errors.New("Vault's new certificate has expired already; check the clocks of Vault and of this machine, and the ttl") //nolint:staticcheck // a name

func (c *Cert) due(now time.Time) bool { return c == nil || !now.Before(c.renews) }

func (c *Cert) valid(now time.Time) bool { return c != nil && now.Before(c.expires) }
