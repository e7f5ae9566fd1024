# The rights of the repair step Remediate, on medik8s' three remediators. Add the resources of any other.
# As in rbac.yaml, the binding names two users; delete the one that you don't use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:remediate
rules:
- apiGroups: [self-node-remediation.medik8s.io, fence-agents-remediation.medik8s.io, machine-deletion-remediation.medik8s.io]
  resources: [selfnoderemediationtemplates, fenceagentsremediationtemplates, machinedeletionremediationtemplates]
  verbs: [get]
- apiGroups: [self-node-remediation.medik8s.io, fence-agents-remediation.medik8s.io, machine-deletion-remediation.medik8s.io]
  resources: [selfnoderemediations, fenceagentsremediations, machinedeletionremediations]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:remediate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:remediate"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
