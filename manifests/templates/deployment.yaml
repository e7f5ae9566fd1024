{{- $fencingSecret := include "nlm.fencingSecret" . -}}
{{- $replicas := or .Values.replicas (include "nlm.replicas" .) | int -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-lifecycle-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  # A node has room for one replica, because of its port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "nlm.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nlm.labels" . | nindent 8 }}
      {{- if .Values.apiServer }}
      annotations:
        # In a ConfigMap, a wrong address would reach all replicas at once.
        kubeconfig: | {{- include "nlm.kubeconfig" . | nindent 10 }}
      {{- end }}
    spec:
      serviceAccountName: node-lifecycle-manager
      priorityClassName: system-node-critical
      # It must start before any network plugin: only it removes a new node's not-ready taint.
      hostNetwork: true
      tolerations:
      {{- if eq $replicas 1 }}
      # A lone replica has nobody to replace it, so it never evicts itself.
      - operator: Exists
      {{- else }}
      # It can start on any node, whatever taints nobody has removed yet.
      - {operator: Exists, effect: NoSchedule}
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
      # It leaves a dead node. The old pod keeps the port there, so its replacement goes to another.
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      # Distributions and network plugins put these on control-plane nodes.
      - {key: CriticalAddonsOnly, operator: Exists}
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      - {key: node-role.kubernetes.io/etcd, operator: Exists}
      - {key: node.cilium.io/agent-not-ready, operator: Exists}
      {{- with .Values.tolerations }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- end }}
      nodeSelector: {{- include "nlm.nodeSelector" . | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: node-lifecycle-manager
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/node-lifecycle-manager]
        args:
        {{- if .Values.apiServer }}
        - --kubeconfig=/etc/node-lifecycle-manager/kubeconfig/config
        {{- end }}
        - --bind-address={{ ternary "0.0.0.0" "127.0.0.1" .Values.podMonitor.enabled }}
        - --secure-port={{ .Values.port }}
        {{- if $fencingSecret }}
        - --fence-devices=/etc/node-lifecycle-manager/fencing/devices.yaml
        {{- end }}
        {{- range .Values.args }}
        {{- if and (regexMatch "^--(secure.port|bind.address)" .) (ne . "--bind-address=0.0.0.0") }}
          {{- fail (printf "args has %s, which the probes would miss: set port, or use --bind-address=0.0.0.0" .) }}
        {{- end }}
        - {{ quote . }}
        {{- end }}
        env:
        # The machine that it never switches off.
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        ports:
        - {name: https, containerPort: {{ .Values.port }}, hostPort: {{ .Values.port }}, protocol: TCP}
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        startupProbe:
          httpGet: {scheme: HTTPS, host: 127.0.0.1, port: https, path: /livez}
          periodSeconds: 2
          timeoutSeconds: 15
          failureThreshold: 60
        livenessProbe:
          httpGet: {scheme: HTTPS, host: 127.0.0.1, port: https, path: /livez}
          timeoutSeconds: 15
        readinessProbe:
          httpGet: {scheme: HTTPS, host: 127.0.0.1, port: https, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 15
        volumeMounts:
        {{- if .Values.apiServer }}
        - {name: kubeconfig, mountPath: /etc/node-lifecycle-manager/kubeconfig, readOnly: true}
        {{- end }}
        {{- if $fencingSecret }}
        - {name: fencing, mountPath: /etc/node-lifecycle-manager/fencing, readOnly: true}
        {{- end }}
      volumes:
      {{- if .Values.apiServer }}
      - name: kubeconfig
        downwardAPI:
          items:
          - path: config
            fieldRef: {fieldPath: "metadata.annotations['kubeconfig']"}
      {{- end }}
      {{- with $fencingSecret }}
      - name: fencing
        secret: {secretName: {{ quote . }}}
      {{- end }}
