apiVersion: v1
kind: ConfigMap
metadata: {name: node-lifecycle-manager-pause, namespace: kube-system}
data:
  version: "1"
  until: "2030-01-31T15:30:00Z"
  reason: switch upgrade
