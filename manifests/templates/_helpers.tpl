{{- /* Names are fixed, because a cluster has one manager. */ -}}
{{- define "nlm.labels" -}}
app.kubernetes.io/name: node-lifecycle-manager
{{- end -}}

{{- /* Not a default in values.yaml, which Helm would add to the user's own selector. */ -}}
{{- define "nlm.nodeSelector" -}}
{{ .Values.nodeSelector | default (dict "node-role.kubernetes.io/control-plane" "") | toYaml }}
{{- end -}}

{{- /*
A replica without a node would stay Pending, and stall every rollout. So dead nodes do not count,
and one of three or more is left free, for the replica of a node that dies.
*/ -}}
{{- define "nlm.replicas" -}}
{{- $selector := include "nlm.nodeSelector" . | fromYaml -}}
{{- $selected := 0 -}}
{{- $alive := 0 -}}
{{- $nodes := (lookup "v1" "Node" "" "").items -}}
{{- range $nodes -}}
  {{- $labels := .metadata.labels | default dict -}}
  {{- $matches := true -}}
  {{- range $key, $value := $selector -}}
    {{- $matches = and $matches (hasKey $labels $key) (eq (get $labels $key) $value) -}}
  {{- end -}}
  {{- $dead := false -}}
  {{- range dig "status" "conditions" list . -}}
    {{- $dead = or $dead (and (eq .type "Ready") (eq .status "Unknown")) -}}
  {{- end -}}
  {{- $selected = add $selected (ternary 1 0 $matches) -}}
  {{- $alive = add $alive (ternary 1 0 (and $matches (not $dead))) -}}
{{- end -}}
{{- if not $nodes -}}
  2
{{- else if not $selected -}}
  {{- fail (printf "no node has the labels %s: set nodeSelector, or set replicas if the nodes are yet to come" (toJson $selector)) -}}
{{- else if ge $alive 3 -}}
  {{ min 5 (sub $alive 1) }}
{{- else -}}
  {{ max 1 $alive }}
{{- end -}}
{{- end -}}

{{- /* YAML reads a bare on or off as true or false. */ -}}
{{- define "nlm.builtInController" -}}
{{- $words := dict "on" "on" "true" "on" "off" "off" "false" "off" -}}
{{ get $words (toString .Values.builtInController) | default "auto" }}
{{- end -}}

{{- /* Takes a list of the args, a flag's name and its default, and gives the flag's value. */ -}}
{{- define "nlm.flag" -}}
{{- $pattern := printf "--%s[= ]" (index . 1) -}}
{{- $given := regexFindAll (print $pattern "[^ ]+") (index . 0 | join " ") -1 -}}
{{- if $given -}}
  {{ regexReplaceAll $pattern (last $given) "" }}
{{- else -}}
  {{ index . 2 }}
{{- end -}}
{{- end -}}

{{- /*
Fails if a value has a field that its schema lacks. With client-side apply, the API server would drop
that field without an error, and a misspelt podEvictionTimeout: Never would leave pods to the flags.
*/ -}}
{{- define "nlm.refuseUnknownFields" -}}
{{- if and .schema.properties (kindIs "map" .value) -}}
  {{- range $name, $field := .value -}}
    {{- $path := print $.path "." $name -}}
    {{- if not (hasKey $.schema.properties $name) -}}
      {{- fail (printf "%s is an unknown field: want one of %s" $path (keys $.schema.properties | sortAlpha | join ", ")) -}}
    {{- end -}}
    {{- include "nlm.refuseUnknownFields" (dict "path" $path "value" $field "schema" (get $.schema.properties $name)) -}}
  {{- end -}}
{{- else if and .schema.items (kindIs "slice" .value) -}}
  {{- range $i, $item := .value -}}
    {{- include "nlm.refuseUnknownFields" (dict "path" (printf "%s[%d]" $.path $i) "value" $item "schema" $.schema.items) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "nlm.fencingSecret" -}}
{{- with .Values.fencing -}}
  {{- if and .existingSecret (or .devices .bareMetalHosts .files) -}}
    {{- fail "fencing.existingSecret takes the place of fencing.devices, fencing.bareMetalHosts and fencing.files; give one or the other" -}}
  {{- end -}}
  {{- if and .files (not (or .devices .bareMetalHosts)) -}}
    {{- fail "fencing.files needs fencing.devices or fencing.bareMetalHosts" -}}
  {{- end -}}
  {{- .existingSecret | default (ternary "" "node-lifecycle-manager-fencing" (empty (or .devices .bareMetalHosts))) -}}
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
