# For people who pause some nodes, beside node-lifecycle-manager:operator. It is bound to nobody.
# The manager itself needs only rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:policies-operator
rules:
- apiGroups: [node-lifecycle-manager.io]
  resources: [nodelifecyclepolicies]
  verbs: [get, list]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-scoped-pauses]
  verbs: [get, create, patch, update]
