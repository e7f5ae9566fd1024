package devices

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
)

// Cluster is what devices need of the API server. It is asked only for what the device file names.
type Cluster interface {
	// GetSecret returns the data of a Secret.
	GetSecret(ctx context.Context, name types.NamespacedName) (map[string][]byte, error)
	// ListHosts returns the BareMetalHosts of a namespace that match a label selector.
	ListHosts(ctx context.Context, namespace, selector string) ([]BareMetalHost, error)
	// ReadHost returns what Metal3 is told of a host's power now.
	ReadHost(ctx context.Context, host BareMetalHost) (HostPower, error)
	// AnnotateHost sets an annotation of a host, or removes it if the value is empty.
	AnnotateHost(ctx context.Context, host BareMetalHost, key, value string) (HostPower, error)
}

// BareMetalHost is what we read of one of Metal3's hosts.
type BareMetalHost struct {
	types.NamespacedName
	UID types.UID
	BMC HostBMC
	// Consumer names the machine to which Metal3 has given the host, if it has.
	Consumer string
	// Held says that it has the HoldAnnotation.
	Held bool
}

// HostBMC is a host's spec.bmc.
type HostBMC struct {
	Address                        string `json:"address"`
	CredentialsName                string `json:"credentialsName"`
	DisableCertificateVerification bool   `json:"disableCertificateVerification"`
}

// HostPower is all that tells Metal3 whether a host should be on.
type HostPower struct {
	// Offline says that spec.online is false.
	Offline     bool
	Annotations map[string]string
}
