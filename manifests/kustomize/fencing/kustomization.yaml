# Needs a Secret node-lifecycle-manager-fencing in kube-system, with the key devices.yaml and the files that it names.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: node-lifecycle-manager}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --fence-devices=/etc/node-lifecycle-manager/fencing/devices.yaml
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts/-
      value: {name: fencing, mountPath: /etc/node-lifecycle-manager/fencing, readOnly: true}
    - op: add
      path: /spec/template/spec/volumes/-
      value: {name: fencing, secret: {secretName: node-lifecycle-manager-fencing}}
