{{- /* Only what the devices name: each Secret by its name, and the namespace of the hosts. */ -}}
{{- $secrets := dict }}
{{- range $entries := .Values.fencing.devices }}
  {{- range $entry := $entries }}
    {{- with (or $entry.redfish $entry.ipmi $entry.agent dict).secretRef }}
      {{- $names := append (get $secrets .namespace | default list) .name }}
      {{- $_ := set $secrets .namespace ($names | uniq | sortAlpha) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $roles := list }}
{{- range $namespace, $names := $secrets }}
  {{- $role := $.Files.Get "rbac-fencing-secrets.yaml" | splitList "\n---" | first | fromYaml }}
  {{- $_ := set (first $role.rules) "resourceNames" $names }}
  {{- $_ = set $role.metadata "namespace" $namespace }}
  {{- $roles = append $roles $role }}
{{- end }}
{{- with .Values.fencing.bareMetalHosts }}
  {{- $role := $.Files.Get "rbac-fencing-metal3.yaml" | splitList "\n---" | first | fromYaml }}
  {{- $_ := set $role.metadata "namespace" .namespace }}
  {{- $roles = append $roles $role }}
{{- end }}

{{- range $role := $roles }}
{{- /* A name of its own, so that the plain manifest can stand beside it. */}}
{{- $_ := set $role.metadata "name" (print $role.metadata.name ":service-account") }}
---
{{ toYaml $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $role.metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $role.metadata.name }}}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-manager, namespace: {{ $.Release.Namespace }}}
{{- end }}
