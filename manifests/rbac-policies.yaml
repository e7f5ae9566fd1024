# The further rights that policies and scoped pauses need. Apply it before crd.yaml: a manager
# that finds the CRD but cannot read it holds its evictions. As in rbac.yaml, each binding names
# two users; delete the one that you don't use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:policies
rules:
- apiGroups: [node-lifecycle-manager.io]
  resources: [nodelifecyclepolicies]
  verbs: [list]
- apiGroups: [node-lifecycle-manager.io]
  resources: [nodelifecyclepolicies/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:policies
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:policies"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# The record's name follows --leader-elect-resource-name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager:policies
  namespace: kube-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-scoped-pauses]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:policies
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "node-lifecycle-manager:policies"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# For people who pause some nodes, beside node-lifecycle-manager:operator. It is bound to nobody.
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
