package devices

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"sync"

	// The image holds only the binary. These public roots stand in where the system has none.
	_ "golang.org/x/crypto/x509roots/fallback"
)

const maxCAFileBytes = 1 << 20

// bmcCipherSuites are Go's defaults, and RSA key exchange, which is all that old BMCs offer. Go prefers the former.
func bmcCipherSuites() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA256,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA,
		tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}

// caBundle is the certificates of a CA file.
type caBundle struct {
	roots *x509.CertPool
	// pinned has the hash of each certificate.
	pinned map[[sha256.Size]byte]bool
}

func parseCABundle(text []byte) *caBundle {
	bundle := &caBundle{roots: x509.NewCertPool(), pinned: map[[sha256.Size]byte]bool{}}
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return bundle
		}
		text = rest
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle.roots.AddCert(certificate)
			bundle.pinned[sha256.Sum256(certificate.Raw)] = true
		}
	}
}

// verify accepts a certificate that the bundle's authorities issued for host. It also accepts one that is itself in
// the bundle, whatever its names and dates: a factory's certificate often has no name, or has expired.
func (b *caBundle) verify(chain []*x509.Certificate, host string) error {
	leaf := chain[0]
	if b.pinned[sha256.Sum256(leaf.Raw)] {
		return nil
	}
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: b.roots, Intermediates: intermediates})
	return err
}

// caFiles reads a CA file again only when it has changed, and parses equal files once. It is safe for concurrent use.
type caFiles struct {
	mu     sync.Mutex
	byPath map[string]caFile
	byText map[string]*caBundle
}

// caFile is a bundle, and the version of the file that it was read from.
type caFile struct {
	version os.FileInfo
	bundle  *caBundle
}

func newCAFiles() *caFiles {
	return &caFiles{byPath: map[string]caFile{}, byText: map[string]*caBundle{}}
}

func (c *caFiles) load(path string) (*caBundle, error) {
	version, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !sameVersion(c.byPath[path].version, version) {
		text, err := readUpTo(path, maxCAFileBytes)
		if err != nil {
			return nil, err
		}
		if c.byText[string(text)] == nil {
			c.byText[string(text)] = parseCABundle(text)
		}
		c.byPath[path] = caFile{version: version, bundle: c.byText[string(text)]}
	}
	bundle := c.byPath[path].bundle
	if len(bundle.pinned) == 0 {
		return nil, fmt.Errorf("%s has no certificate in PEM", path)
	}
	return bundle, nil
}

func sameVersion(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
