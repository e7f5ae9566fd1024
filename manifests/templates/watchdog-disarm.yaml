{{- $hook := "" -}}
{{- if .Values.watchdog.enabled -}}
  {{- $hook = "pre-delete" -}}
{{- else if .Release.IsUpgrade -}}
  {{- /* Agents from the plain manifests have the same name, and are not ours to disarm. */ -}}
  {{- $agents := lookup "apps/v1" "DaemonSet" .Release.Namespace "node-lifecycle-agent" -}}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $agents) .Release.Name -}}
    {{- $hook = "pre-upgrade" -}}
  {{- end -}}
{{- end -}}
{{- if $hook -}}
# Disarms all agents before they are removed, while they still have their rights.
apiVersion: batch/v1
kind: Job
metadata:
  name: node-lifecycle-agent-disarm
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: {{ $hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      # Only the manager may write all records.
      serviceAccountName: node-lifecycle-manager
      restartPolicy: Never
      hostNetwork: true
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      - {key: CriticalAddonsOnly, operator: Exists}
      {{- with .Values.tolerations }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      nodeSelector: {{- include "nlm.nodeSelector" . | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: disarm
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/node-lifecycle-agent, --disarm-all]
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
{{- end }}
