package bmc

import (
	"fmt"
	"os"
)

// HostCRD serves BareMetalHosts, with the fields of Metal3's API that concern power.
const HostCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: baremetalhosts.metal3.io}
spec:
  group: metal3.io
  scope: Namespaced
  names: {kind: BareMetalHost, plural: baremetalhosts}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            required: [online]
            properties:
              online: {type: boolean}
              consumerRef:
                type: object
                properties: {kind: {type: string}, namespace: {type: string}, name: {type: string}}
              bmc:
                type: object
                required: [address, credentialsName]
                properties:
                  address: {type: string}
                  credentialsName: {type: string}
                  disableCertificateVerification: {type: boolean}
`

// Host returns the manifest of a BareMetalHost that is given to the machine NAME-machine, with the Secret NAME-bmc.
func Host(namespace, name, address string) string {
	return fmt.Sprintf(`
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  online: true
  consumerRef: {kind: Metal3Machine, namespace: %[1]s, name: %[2]s-machine}
  bmc: {address: %[3]q, credentialsName: %[2]s-bmc, disableCertificateVerification: true}
`, namespace, name, address)
}

// Secret returns the manifest of a Secret with Username and a password.
func Secret(namespace, name, password string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: %s}
stringData: {username: %q, password: %q}
`, namespace, name, Username, password)
}

// HostAddress returns a system's address as a BareMetalHost has it.
func (s *Service) HostAddress(name string) string {
	return fmt.Sprintf("redfish-virtualmedia://127.0.0.1:%d/redfish/v1/Systems/%s", s.Port(), name)
}

// WriteHostsFile writes a device file that takes all its devices from the BareMetalHosts of a namespace.
func WriteHostsFile(path, namespace string) error {
	const text = `apiVersion: node-lifecycle-manager.io/v1alpha1
kind: FenceDevices
bareMetalHosts: {namespace: %s}
`
	return os.WriteFile(path, fmt.Appendf(nil, text, namespace), 0o600)
}
