package devices

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestRedfishSpeaksToABMCWithOnlyRSAKeyExchange(t *testing.T) {
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA} {
		server := newServer(t, answerOn)
		server.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}}
		server.StartTLS()
		must(t, newFolder(t).device(redfishEntry(server, "1")).Ask(t.Context()).Err)
	}
}

func TestACAFileHoldsAnAuthorityOrTheBMCsOwnCertificate(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	// issue signs a certificate by itself if the issuer is nil.
	issue := func(name string, template x509.Certificate, issuer *x509.Certificate) *x509.Certificate {
		template.Subject = pkix.Name{CommonName: name}
		if issuer == nil {
			issuer = &template
		}
		der, err := x509.CreateCertificate(rand.Reader, &template, issuer, key.Public(), key)
		must(t, err)
		certificate, err := x509.ParseCertificate(der)
		must(t, err)
		return certificate
	}
	tomorrow := time.Now().Add(24 * time.Hour)
	loopback := []net.IP{net.IPv4(127, 0, 0, 1)}
	authority := issue("ca", x509.Certificate{NotAfter: tomorrow, IsCA: true, BasicConstraintsValid: true}, nil)
	issued := issue("bmc", x509.Certificate{NotAfter: tomorrow, IPAddresses: loopback}, authority)
	forAnother := issue("bmc", x509.Certificate{NotAfter: tomorrow, DNSNames: []string{"other.example"}}, authority)
	factory := issue("factory", x509.Certificate{NotAfter: time.Unix(1e9, 0)}, nil)

	for name, test := range map[string]struct {
		caFile *x509.Certificate
		chain  [][]byte
		want   power.State
	}{
		"issued for the host":        {authority, [][]byte{issued.Raw}, power.On},
		"issued for another host":    {authority, [][]byte{forAnother.Raw}, power.Unknown},
		"pinned, expired, no SAN":    {factory, [][]byte{factory.Raw}, power.On},
		"not the pinned one":         {factory, [][]byte{issued.Raw}, power.Unknown},
		"the pinned one as a second": {factory, [][]byte{issued.Raw, factory.Raw}, power.Unknown},
	} {
		server := newServer(t, answerOn)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: test.chain, PrivateKey: key}}}
		server.StartTLS()
		f := newFolder(t)
		f.write("ca", pemOf(test.caFile))
		device := f.device(redfishWith(fmt.Sprintf("url: %q, caFile: ca", server.URL+systemsURI+"1")))
		if got := device.Ask(t.Context()); got.State != test.want {
			t.Errorf("%s: got %s (%v), want %s", name, got.State, got.Err, test.want)
		}

		f.write("ca", pemOf(server.Certificate()))
		if got := device.Ask(t.Context()); got.Err != nil {
			t.Errorf("%s: with a new CA file, got %v", name, got.Err)
		}
	}
}

func pemOf(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}

func TestRedfishRefusesAnUnknownCertificateByDefault(t *testing.T) {
	device := newFolder(t).device(redfishWith("url: " + startBMC(t, answerOn).URL + systemsURI + "1"))
	expectError(t, device.Ask(t.Context()).Err, "certificate")
}

// A process loads its roots once, so this test runs itself again as it would run in the image.
func TestThereAreRootsOnASystemWithoutAny(t *testing.T) {
	if os.Getenv("SSL_CERT_FILE") != os.DevNull {
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "SSL_CERT_FILE="+os.DevNull, "SSL_CERT_DIR="+t.TempDir())
		if output, err := again.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	roots, err := x509.SystemCertPool()
	must(t, err)
	if roots.Equal(x509.NewCertPool()) {
		t.Error("there are no roots")
	}
}
