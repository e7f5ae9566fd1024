{{- /* Names are fixed, because a cluster has one manager. */ -}}
{{- define "nlm.labels" -}}
app.kubernetes.io/name: node-lifecycle-manager
{{- end -}}

{{- /* Not a default in values.yaml, which Helm would add to the user's own selector. */ -}}
{{- define "nlm.nodeSelector" -}}
{{ .Values.nodeSelector | default (dict "node-role.kubernetes.io/control-plane" "") | toYaml }}
{{- end -}}

{{- /* A replica without a node would stay Pending, and stall every rollout. */ -}}
{{- define "nlm.replicas" -}}
{{- $selector := include "nlm.nodeSelector" . | fromYaml -}}
{{- $selected := 0 -}}
{{- $nodes := (lookup "v1" "Node" "" "").items -}}
{{- range $nodes -}}
  {{- $labels := .metadata.labels | default dict -}}
  {{- $matches := true -}}
  {{- range $key, $value := $selector -}}
    {{- $matches = and $matches (hasKey $labels $key) (eq (get $labels $key) $value) -}}
  {{- end -}}
  {{- $selected = add $selected (ternary 1 0 $matches) -}}
{{- end -}}
{{- if and $nodes (not $selected) -}}
  {{- fail (printf "no node has the labels %s: set nodeSelector, or set replicas if the nodes are yet to come" (toJson $selector)) -}}
{{- end -}}
{{ min 5 ($selected | default 2) }}
{{- end -}}

{{- define "nlm.fencingSecret" -}}
{{- with .Values.fencing -}}
  {{- if and .existingSecret (or .devices .files) -}}
    {{- fail "fencing.existingSecret takes the place of fencing.devices and fencing.files; give one or the other" -}}
  {{- end -}}
  {{- if and .files (not .devices) -}}
    {{- fail "fencing.files needs fencing.devices" -}}
  {{- end -}}
  {{- .existingSecret | default (ternary "" "node-lifecycle-manager-fencing" (empty .devices)) -}}
{{- end -}}
{{- end -}}

{{- define "nlm.kubeconfig" -}}
apiVersion: v1
kind: Config
clusters:
- name: local
  cluster:
    server: {{ quote .Values.apiServer }}
    # Every API server's certificate has this name, whatever its addresses.
    tls-server-name: kubernetes.default.svc
    certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
users:
- name: service-account
  user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}
contexts:
- name: local
  context: {cluster: local, user: service-account}
current-context: local
{{- end -}}
