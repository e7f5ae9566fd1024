{{- range $name, $spec := .Values.policies }}
---
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "nlm.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
