{{- $fencingSecret := include "nlm.fencingSecret" . -}}
{{- $replicas := or .Values.replicas (include "nlm.replicas" .) | int -}}
{{- /* With --reuse-values, a value that an earlier release lacked is missing, and must keep its default. */ -}}
{{- $hostNetwork := ne (toString .Values.hostNetwork) "false" -}}
{{- $priorityClass := ternary .Values.priorityClassName "system-node-critical" (hasKey .Values "priorityClassName") -}}
{{- $builtIn := include "nlm.builtInController" . -}}
{{- $probeHost := ternary "host: 127.0.0.1, " "" $hostNetwork -}}
{{- $annotations := omit (.Values.podAnnotations | default dict) "kubeconfig" -}}
{{- if and (not $hostNetwork) (regexMatch "^https://(127\\.|localhost|\\[::1\\])" (.Values.apiServer | default "")) -}}
  {{- fail (printf "without hostNetwork the pod cannot reach %s: set apiServer to \"\", as values-managed.yaml does" .Values.apiServer) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-lifecycle-manager
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nlm.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  {{- if $hostNetwork }}
  # A node has room for one replica, because of its port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "nlm.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "nlm.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- if or $annotations .Values.apiServer }}
      annotations:
      {{- end }}
      {{- with $annotations }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.apiServer }}
        # In a ConfigMap, a wrong address would reach all replicas at once.
        kubeconfig: | {{- include "nlm.kubeconfig" . | nindent 10 }}
      {{- end }}
    spec:
      serviceAccountName: node-lifecycle-manager
      {{- with $priorityClass }}
      priorityClassName: {{ toYaml . }}
      {{- end }}
      {{- if $hostNetwork }}
      # It must start before any network plugin: only it removes a new node's not-ready taint.
      hostNetwork: true
      {{- end }}
      tolerations:
      {{- if not $hostNetwork }}
      {{- with .Values.tolerations }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      # It leaves a broken node sooner than other pods do.
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      {{- else if eq $replicas 1 }}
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
      {{- if .Values.affinity }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      {{- else if not $hostNetwork }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
          - weight: 100
            podAffinityTerm:
              topologyKey: {{ . }}
              labelSelector:
                matchLabels: {{- include "nlm.labels" $ | nindent 18 }}
          {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 6 }}
      {{- end }}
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
        - --bind-address={{ ternary "0.0.0.0" "127.0.0.1" (or .Values.podMonitor.enabled (not $hostNetwork)) }}
        - --secure-port={{ .Values.port }}
        {{- if ne $builtIn "auto" }}
        - --built-in-controller={{ $builtIn }}
        {{- end }}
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
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: https, containerPort: {{ .Values.port }}, {{ if $hostNetwork }}hostPort: {{ .Values.port }}, {{ end }}protocol: TCP}
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        startupProbe:
          httpGet: {scheme: HTTPS, {{ $probeHost }}port: https, path: /livez}
          periodSeconds: 2
          timeoutSeconds: 15
          failureThreshold: 60
        livenessProbe:
          httpGet: {scheme: HTTPS, {{ $probeHost }}port: https, path: /livez}
          timeoutSeconds: 15
        readinessProbe:
          httpGet: {scheme: HTTPS, {{ $probeHost }}port: https, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 15
        volumeMounts:
        {{- if .Values.apiServer }}
        - {name: kubeconfig, mountPath: /etc/node-lifecycle-manager/kubeconfig, readOnly: true}
        {{- end }}
        {{- if $fencingSecret }}
        - {name: fencing, mountPath: /etc/node-lifecycle-manager/fencing, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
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
      {{- with .Values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
