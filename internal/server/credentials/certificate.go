package credentials

import (
	"crypto/x509"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

// ClientCertificate returns the certificate that config presents, or nil if it has none.
func ClientCertificate(config *rest.Config) (*x509.Certificate, error) {
	chain, err := clientChain(config)
	if len(chain) == 0 {
		return nil, err
	}
	return chain[0], nil
}

func clientChain(config *rest.Config) ([]*x509.Certificate, error) {
	if len(config.CertData) > 0 {
		return certutil.ParseCertsPEM(config.CertData)
	}
	if config.CertFile != "" {
		return certutil.CertsFromFile(config.CertFile)
	}
	return nil, nil
}
