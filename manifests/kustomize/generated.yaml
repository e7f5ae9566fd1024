# Written by `make generate` from the chart. Do not edit.
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resources:
  - nodes/status
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - node-lifecycle-manager.io
  resources:
  - nodelifecyclepolicies
  verbs:
  - list
- apiGroups:
  - node-lifecycle-manager.io
  resources:
  - nodelifecyclepolicies/status
  verbs:
  - patch
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:operator
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  - services
  verbs:
  - list
- apiGroups:
  - node-lifecycle-manager.io
  resources:
  - nodelifecyclepolicies
  verbs:
  - get
  - list
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - node-lifecycle-manager
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-status
  - node-lifecycle-manager-history
  - node-lifecycle-manager-scoped-pauses
  - node-lifecycle-manager-fencing-state
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-pause
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
  - delete
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:policies-operator
rules:
- apiGroups:
  - node-lifecycle-manager.io
  resources:
  - nodelifecyclepolicies
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-scoped-pauses
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
  - update
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:fencing
rules:
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-lifecycle-manager:fencing-operator
rules:
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-fencing-orders
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get

---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:service-account
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-lifecycle-manager
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:auth-delegator:service-account
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:fencing:service-account
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-lifecycle-manager:fencing
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager
  namespace: kube-node-lease
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - node-lifecycle-manager
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-pause
  - node-lifecycle-manager-scoped-pauses
  - node-lifecycle-manager-fencing-orders
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-status
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-history
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - node-lifecycle-manager-fencing-state
  resources:
  - configmaps
  verbs:
  - get
  - create
  - patch
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:service-account
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-lifecycle-manager
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:service-account
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-lifecycle-manager
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-lifecycle-manager:authentication-reader:service-account
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: node-lifecycle-manager
  namespace: kube-system
---
# Source: node-lifecycle-manager/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
spec:
  replicas: 2
  # A node has room for one replica, because of its port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: node-lifecycle-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-lifecycle-manager
      annotations:
        # In a ConfigMap, a wrong address would reach all replicas at once.
        kubeconfig: |
          apiVersion: v1
          kind: Config
          clusters:
          - name: local
            cluster:
              server: "https://127.0.0.1:6443"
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
    spec:
      serviceAccountName: node-lifecycle-manager
      priorityClassName: system-node-critical
      # It must start before any network plugin: only it removes a new node's not-ready taint.
      hostNetwork: true
      tolerations:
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
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: node-lifecycle-manager
        image: "localhost/node-lifecycle-manager:dev"
        imagePullPolicy: IfNotPresent
        command: [/node-lifecycle-manager]
        args:
        - --kubeconfig=/etc/node-lifecycle-manager/kubeconfig/config
        - --bind-address=127.0.0.1
        - --secure-port=10277
        env:
        # The machine that it never switches off.
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        ports:
        - {name: https, containerPort: 10277, hostPort: 10277, protocol: TCP}
        resources:
          requests:
            cpu: 100m
            memory: 200Mi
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
        - {name: kubeconfig, mountPath: /etc/node-lifecycle-manager/kubeconfig, readOnly: true}
      volumes:
      - name: kubeconfig
        downwardAPI:
          items:
          - path: config
            fieldRef: {fieldPath: "metadata.annotations['kubeconfig']"}
