apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-lifecycle-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $lease := include "nlm.flag" (list .Values.args "leader-elect-resource-name" "node-lifecycle-manager") }}
{{- /* Bindings get names of their own, so that applying rbac.yaml by hand never unbinds the account. */}}
{{- $files := list "rbac.yaml" "rbac-policies.yaml" "rbac-fencing.yaml" }}
{{- $actions := dig "roles" list (default dict .Values.repair) }}
{{- range .Values.policies }}
  {{- range dig "repair" "steps" list (default dict .) }}
    {{- $actions = append $actions .action }}
  {{- end }}
{{- end }}
{{- if has "Remediate" $actions }}
  {{- $files = append $files "rbac-remediate.yaml" }}
{{- end }}
{{- if has "DeleteNode" $actions }}
  {{- $files = append $files "rbac-delete-node.yaml" }}
{{- end }}
{{- range $files }}
{{- range regexSplit "(?m)^---" ($.Files.Get .) -1 }}
{{- $object := fromYaml . }}
{{- /* The records are named after the Lease. */}}
{{- range $rule := $object.rules }}
  {{- if $rule.resourceNames }}
    {{- $names := list }}
    {{- range $rule.resourceNames }}
      {{- $names = append $names (regexReplaceAllLiteral "^node-lifecycle-manager" . $lease) }}
    {{- end }}
    {{- $_ := set $rule "resourceNames" $names }}
  {{- end }}
{{- end }}
{{- if hasSuffix "Binding" $object.kind }}
  {{- $_ := set $object.metadata "name" (print $object.metadata.name ":service-account") }}
  {{- $_ = set $object "subjects" (list (dict "kind" "ServiceAccount" "name" "node-lifecycle-manager" "namespace" $.Release.Namespace)) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
