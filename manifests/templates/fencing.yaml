{{- if .Values.fencing.devices -}}
{{- $file := dict "apiVersion" "node-lifecycle-manager.io/v1alpha1" "kind" "FenceDevices" "nodes" .Values.fencing.devices -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "nlm.fencingSecret" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
data:
  devices.yaml: {{ toYaml $file | b64enc }}
  {{- range $name, $content := .Values.fencing.files }}
  {{ quote $name }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}
