# A PodMonitor and the alerts, for the Prometheus operator. It opens the port on the node's other addresses.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- generated.yaml
patches:
- target: {kind: Deployment, name: node-lifecycle-manager}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/args/1, value: --bind-address=127.0.0.1}
    - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --bind-address=0.0.0.0}
