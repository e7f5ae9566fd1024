{{- with .Values.apiServer -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-lifecycle-manager-kubeconfig
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "labels" $ | nindent 4 }}
data:
  config: |
    apiVersion: v1
    kind: Config
    clusters:
    - name: local
      cluster:
        server: {{ quote . }}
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
{{- end }}
