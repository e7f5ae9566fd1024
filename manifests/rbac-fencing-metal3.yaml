# The rights that `bareMetalHosts` needs. Apply them in the namespace of the hosts:
#   kubectl apply --namespace=NAMESPACE -f manifests/rbac-fencing-metal3.yaml
# They open every Secret there, since each host names its own. Delete the subjects that you don't use.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager:fencing-metal3
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
- apiGroups: [metal3.io]
  resources: [baremetalhosts]
  verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:fencing-metal3
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "node-lifecycle-manager:fencing-metal3"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
- {kind: ServiceAccount, name: node-lifecycle-manager, namespace: kube-system}
