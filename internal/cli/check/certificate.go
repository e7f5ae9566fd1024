package check

import (
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials"
)

const (
	certificateCheck = "certificate"
	renewalNotice    = 30 * 24 * time.Hour
)

func checkCertificate(config *rest.Config, now time.Time) Finding {
	const renew = "Run `kubeadm certs renew controller-manager.conf`, or issue the dedicated user a new kubeconfig."
	cert, err := credentials.ClientCertificate(config)
	if err != nil {
		return fail("the client certificate is unreadable: %v", err).remedy(renew)
	}
	if cert == nil {
		return pass("the kubeconfig holds no client certificate")
	}
	user, end := cert.Subject.CommonName, cert.NotAfter.Format(time.RFC3339)
	// A certificate that lives for days is not near its end from the start.
	notice := min(renewalNotice, cert.NotAfter.Sub(cert.NotBefore)/5)
	switch {
	case now.After(cert.NotAfter):
		return fail("that of %q expired at %s", user, end).remedy(renew)
	case now.Before(cert.NotBefore):
		return fail("that of %q is not valid before %s", user, cert.NotBefore.Format(time.RFC3339)).remedy("Correct this machine's clock, or the issuer's.")
	case cert.NotAfter.Sub(now) < notice:
		return fail("that of %q expires soon, at %s", user, end).remedy(renew)
	}
	return pass("that of %q is valid until %s", user, end)
}
