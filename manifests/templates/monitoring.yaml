{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: node-lifecycle-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | fromYaml | merge (dict) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "nlm.labels" . | nindent 6 }}
  podMetricsEndpoints:
  - port: https
    scheme: https
    # The manager's certificate is self-signed.
    tlsConfig: {insecureSkipVerify: true}
    authorization:
      credentials: {name: node-lifecycle-manager-metrics, key: token}
    # The job that the alerts expect.
    relabelings:
    - {action: replace, targetLabel: job, replacement: node-lifecycle-manager}
---
# A PodMonitor can only send a token that is in a Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-lifecycle-manager-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: node-lifecycle-manager-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: node-lifecycle-manager-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:monitoring"}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-manager-metrics, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: node-lifecycle-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | fromYaml | merge (dict) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
