{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-lifecycle-manager-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | fromYaml | merge (dict) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  node-lifecycle-manager.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
