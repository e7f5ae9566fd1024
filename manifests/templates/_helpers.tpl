{{- /* Names are fixed, because a cluster has one manager. */ -}}
{{- define "labels" -}}
app.kubernetes.io/name: node-lifecycle-manager
{{- end -}}

{{- /* Not a default in values.yaml, which Helm would add to the user's own selector. */ -}}
{{- define "nodeSelector" -}}
{{ .Values.nodeSelector | default (dict "node-role.kubernetes.io/control-plane" "") | toYaml }}
{{- end -}}

{{- /* A replica without a node would stay Pending, and stall every rollout. */ -}}
{{- define "replicas" -}}
{{- $selector := include "nodeSelector" . | fromYaml -}}
{{- $selected := 0 -}}
{{- range (lookup "v1" "Node" "" "").items -}}
  {{- $labels := .metadata.labels | default dict -}}
  {{- $matches := true -}}
  {{- range $key, $value := $selector -}}
    {{- $matches = and $matches (hasKey $labels $key) (eq (get $labels $key) $value) -}}
  {{- end -}}
  {{- $selected = add $selected (ternary 1 0 $matches) -}}
{{- end -}}
{{ min 3 ($selected | default 2) }}
{{- end -}}

{{- define "fencingSecret" -}}
{{- with .Values.fencing -}}
  {{- if and .existingSecret (or .devices .files) -}}
    {{- fail "fencing.existingSecret takes the place of fencing.devices and fencing.files; give one or the other" -}}
  {{- end -}}
  {{- .existingSecret | default (ternary "" "node-lifecycle-manager-fencing" (empty .devices)) -}}
{{- end -}}
{{- end -}}
