package check

import (
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials"
)

// maxRenewalNotice is how long before its end a certificate fails the check, at most.
const maxRenewalNotice = 30 * 24 * time.Hour

// checkCertificate fails if the client certificate is not valid now, or soon will not be.
func checkCertificate(config *rest.Config, now time.Time) Finding {
	const renew = "Run `kubeadm certs renew controller-manager.conf`, or issue the dedicated user a new kubeconfig."
	cert, err := credentials.ClientCertificate(config)
	if err != nil {
		return fail("the client certificate is unreadable: %v", err).remedy(renew)
	}
	if cert == nil {
		return pass("the kubeconfig has no client certificate")
	}
	user := cert.Subject.CommonName
	end := cert.NotAfter.Format(time.RFC3339)
	// A certificate that lives for only days is near its end in the last fifth of its life.
	notice := min(maxRenewalNotice, cert.NotAfter.Sub(cert.NotBefore)/5)
	switch {
	case now.After(cert.NotAfter):
		return fail("the client certificate of %q expired at %s", user, end).remedy(renew)
	case now.Before(cert.NotBefore):
		return fail("the client certificate of %q is not valid before %s", user, cert.NotBefore.Format(time.RFC3339)).
			remedy("Correct this machine's clock, or the issuer's.")
	case cert.NotAfter.Sub(now) < notice:
		return fail("the client certificate of %q expires soon, at %s", user, end).remedy(renew)
	default:
		return pass("the client certificate of %q is valid until %s", user, end)
	}
}
