{{- if .Values.watchdog.enabled }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- $files := list "rbac.yaml" "flowschema.yaml" }}
{{- if semverCompare ">=1.30-0" $version }}
  {{- $files = append $files "admission.yaml" }}
{{- end }}
{{- range $files }}
{{- $text := $.Files.Get (print "watchdog/" .) | replace "namespace: kube-system" (print "namespace: " (quote $.Release.Namespace)) }}
{{- if semverCompare "<1.29-0" $version }}
  {{- $text = replace "apiVersion: flowcontrol.apiserver.k8s.io/v1\n" "apiVersion: flowcontrol.apiserver.k8s.io/v1beta2\n" $text }}
{{- end }}
{{- range regexSplit "(?m)^---" $text -1 }}
{{- $object := fromYaml . }}
{{- /* The chart's manager is a service account, so the users that a static pod would be get nothing. */}}
{{- if $object.subjects }}
  {{- $subjects := list }}
  {{- range $object.subjects }}
    {{- if ne .kind "User" }}
      {{- $subjects = append $subjects . }}
    {{- end }}
  {{- end }}
  {{- $_ := set $object "subjects" $subjects }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
