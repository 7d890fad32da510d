package template

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"sync"
	"time"
)

// placeholderPair is the same in every run, as the expected files of a test need: Ed25519 signs without randomness.
var placeholderPair = sync.OnceValues(func() (cert, key string) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	form := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "confd placeholder"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1, 0),
	}
	// Neither can fail with these arguments.
	certDER, _ := x509.CreateCertificate(nil, form, form, private.Public(), private)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
})
