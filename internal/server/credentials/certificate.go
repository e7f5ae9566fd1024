package credentials

import (
	"crypto/x509"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

// ClientCertificate returns the certificate that config presents, or nil if it has none.
func ClientCertificate(config *rest.Config) (*x509.Certificate, error) {
	var (
		chain []*x509.Certificate
		err   error
	)
	switch {
	case len(config.CertData) > 0:
		chain, err = certutil.ParseCertsPEM(config.CertData)
	case config.CertFile != "":
		chain, err = certutil.CertsFromFile(config.CertFile)
	}
	if len(chain) == 0 {
		return nil, err
	}
	return chain[0], nil
}
