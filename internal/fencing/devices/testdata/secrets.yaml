apiVersion: node-lifecycle-manager.io/v1alpha1
kind: FenceDevices
nodes:
  worker-1:
  - ipmi: {address: "bmc-1.example:623", secretRef: {namespace: metal3, name: worker-1-bmc}}
  worker-2:
  - redfish:
      url: https://bmc-2.example/redfish/v1/Systems/1
      secretRef:
        namespace: metal3
        name: worker-2-bmc
      insecureSkipVerify: true
bareMetalHosts: {namespace: metal3, selector: cluster=production}
