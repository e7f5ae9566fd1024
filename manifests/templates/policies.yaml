{{- $crd := .Files.Get "crd.yaml" | fromYaml }}
{{- $schema := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- range $name, $spec := .Values.policies }}
{{- include "nlm.refuseUnknownFields" (dict "path" (print "policies." $name) "value" $spec "schema" $schema) }}
---
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "nlm.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
