# This folder is the chart, so that its templates can read rbac*.yaml, alerts.yaml and dashboard.json.
apiVersion: v2
name: node-lifecycle-manager
description: A drop-in replacement for the node lifecycle controller of kube-controller-manager
type: application
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.25.0-0"
