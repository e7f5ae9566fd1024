# For a cluster with one control-plane node, on which a second replica would stay Pending and stall rollouts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: node-lifecycle-manager}
  patch: |
    - {op: replace, path: /spec/replicas, value: 1}
    # A lone replica has nobody to replace it, so it never evicts itself.
    - {op: replace, path: /spec/template/spec/tolerations, value: [{operator: Exists}]}
