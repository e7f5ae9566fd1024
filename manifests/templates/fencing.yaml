{{- $lacksAgents := and (eq (base .Values.image.repository) "node-lifecycle-manager") (not .Values.fencing.imageHasFenceAgents) -}}
{{- range $node, $entries := .Values.fencing.devices -}}
  {{- range $entry := $entries -}}
    {{- if and $lacksAgents (hasKey $entry "agent") -}}
      {{- fail (printf "fencing.devices.%s has an agent, but the image %s has no fence agents: use redfish or ipmi, or build Containerfile.fence-agents (see docs/fence-devices.md); if this image has them, set fencing.imageHasFenceAgents" $node $.Values.image.repository) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if or .Values.fencing.devices .Values.fencing.bareMetalHosts -}}
{{- $file := dict "apiVersion" "node-lifecycle-manager.io/v1alpha1" "kind" "FenceDevices" "nodes" .Values.fencing.devices -}}
{{- with .Values.fencing.bareMetalHosts -}}
  {{- $_ := set $file "bareMetalHosts" . -}}
{{- end -}}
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
