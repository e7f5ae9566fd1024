# For the dedicated user only. These give it the priority that the API server gives
# kube-controller-manager; without them it queues behind every other client in global-default.
# Kubernetes 1.25 to 1.28 need apiVersion flowcontrol.apiserver.k8s.io/v1beta2.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: node-lifecycle-manager-leader-election
spec:
  matchingPrecedence: 150
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: User, user: {name: node-lifecycle-manager}}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [kube-system]
      verbs: [get, create, update]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: node-lifecycle-manager
spec:
  matchingPrecedence: 850
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - {kind: User, user: {name: node-lifecycle-manager}}
    resourceRules:
    - apiGroups: ["*"]
      resources: ["*"]
      namespaces: ["*"]
      clusterScope: true
      verbs: ["*"]
    nonResourceRules:
    - nonResourceURLs: ["*"]
      verbs: ["*"]
