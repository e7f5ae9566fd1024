{{- if .Values.watchdog.enabled -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-lifecycle-agent
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: node-lifecycle-agent}
spec:
  # A node has room for one agent, because of its port and its device.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  # The next node waits until this one is armed again.
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: node-lifecycle-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-lifecycle-agent}
    spec:
      serviceAccountName: node-lifecycle-agent
      priorityClassName: system-node-critical
      # Witnesses must hear each other whatever becomes of the network plugin.
      hostNetwork: true
      tolerations:
      - operator: Exists
      nodeSelector: {{- merge (dict) .Values.watchdog.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      # It exits only once the API server knows that it has disarmed. To kill it sooner would reset the node.
      terminationGracePeriodSeconds: 3600
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: node-lifecycle-agent
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/node-lifecycle-agent]
        args:
        - --address=$(HOST_IP)
        - --port={{ .Values.watchdog.port }}
        - {{ print "--watchdog=" .Values.watchdog.device | quote }}
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        - name: HOST_IP
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        ports:
        - {name: witness, containerPort: {{ .Values.watchdog.port }}}
        # It has no limits and no liveness probe, since throttling or killing it would reset the node.
        resources:
          requests: {cpu: 50m, memory: 40Mi}
        securityContext:
          # Only a privileged container may open a device of its node.
          privileged: true
          runAsUser: 0
          readOnlyRootFilesystem: true
{{- end }}
