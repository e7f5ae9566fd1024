apiVersion: node-lifecycle-manager.io/v1alpha1
kind: FenceDevices
nodes:
  worker-1:
  - redfish: {url: "https://bmc-1.example/redfish/v1/Systems/1", insecureSkipVerify: true}
  worker-2:
  - agent: {command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu-a.example, plug: "7"}}
  - agent: {command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu-b.example, plug: "010"}}
