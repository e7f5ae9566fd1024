# Everything that node-lifecycle-manager may do. Each binding names two users: the one in
# kubeadm's controller-manager.conf, and a dedicated one. Delete the one that you don't use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, delete]
- apiGroups: [""]
  resources: [nodes/status, pods/status]
  verbs: [patch]
# To mark the pods that take traffic first. Without it, they are guessed.
- apiGroups: [""]
  resources: [services]
  verbs: [list]
# Only drains and waits for disruption budgets use this.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# Unused until crd.yaml is applied. A manager that finds the CRD but cannot read it holds its evictions.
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
  name: node-lifecycle-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-lifecycle-manager}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# The kubelets' heartbeats.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager
  namespace: kube-node-lease
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-lifecycle-manager}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# The leader Lease and the records. Their names follow --leader-elect-resource-name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
rules:
# RBAC cannot limit a plain create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [node-lifecycle-manager]
  verbs: [get, list, watch, update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-pause, node-lifecycle-manager-scoped-pauses, node-lifecycle-manager-fencing-orders]
  verbs: [get]
# Written by server-side apply, whose create does carry the name.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-status]
  verbs: [get, create, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-history]
  verbs: [get, create, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-fencing-state]
  verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-lifecycle-manager}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# The next two let the HTTPS port ask the API server who a client is and what it may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
---
# For people who run `status`, `history`, `simulate`, `tune`, `pause` and `resume`. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:operator
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods, services]
  verbs: [list]
- apiGroups: [node-lifecycle-manager.io]
  resources: [nodelifecyclepolicies]
  verbs: [get, list]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [node-lifecycle-manager]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  - node-lifecycle-manager-status
  - node-lifecycle-manager-history
  - node-lifecycle-manager-scoped-pauses
  - node-lifecycle-manager-fencing-state
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [node-lifecycle-manager-pause]
  verbs: [get, create, patch, delete]
