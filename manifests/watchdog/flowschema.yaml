# An agent that has lost its witnesses lives on its writes, so they get the priority of kubelets' heartbeats.
# Kubernetes 1.25 to 1.28 need apiVersion flowcontrol.apiserver.k8s.io/v1beta2.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: node-lifecycle-agent
spec:
  matchingPrecedence: 450
  priorityLevelConfiguration: {name: node-high}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: node-lifecycle-agent, namespace: kube-system}}
    - {kind: Group, group: {name: node-lifecycle-agents}}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [node-lifecycle-watchdog]
      verbs: [get, create, patch]
