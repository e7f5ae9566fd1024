# The agents' records, and the rights to them. See docs/watchdog.md.
# An agent runs as the service account below, or under systemd as a user in the group node-lifecycle-agents.
apiVersion: v1
kind: Namespace
metadata:
  name: node-lifecycle-watchdog
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-lifecycle-agent
  namespace: kube-system
---
# admission.yaml limits each agent's writes to its own record.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-agent
  namespace: node-lifecycle-watchdog
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-agent
  namespace: node-lifecycle-watchdog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-lifecycle-agent}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-agent, namespace: kube-system}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: node-lifecycle-agents}
---
# An agent watches the pods of its own node, to know whether it need be armed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-agent
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-lifecycle-agent}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-agent, namespace: kube-system}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: node-lifecycle-agents}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager
  namespace: node-lifecycle-watchdog
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, patch]
---
# Delete the subjects that your manager does not run as.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager
  namespace: node-lifecycle-watchdog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-lifecycle-manager}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-manager, namespace: kube-system}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
