# The right that `secretRef` needs. Apply it in each namespace that the device file names:
#   kubectl apply --namespace=NAMESPACE -f manifests/rbac-fencing-secrets.yaml
# It opens every Secret there, unless you add resourceNames. Delete the subjects that you don't use.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager:fencing-secrets
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:fencing-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "node-lifecycle-manager:fencing-secrets"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-controller-manager"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: node-lifecycle-manager}
- {kind: ServiceAccount, name: node-lifecycle-manager, namespace: kube-system}
