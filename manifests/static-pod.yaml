# Install as /etc/kubernetes/manifests/node-lifecycle-manager.yaml on each control-plane node.
# Keep no backup copy in that folder: the kubelet may run the copy instead.
apiVersion: v1
kind: Pod
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
  labels:
    component: node-lifecycle-manager
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000
  securityContext:
    seccompProfile:
      type: RuntimeDefault
  containers:
  - name: node-lifecycle-manager
    image: localhost/node-lifecycle-manager:dev
    imagePullPolicy: IfNotPresent
    command:
    - /node-lifecycle-manager
    args:
    - --kubeconfig=/etc/kubernetes/controller-manager.conf
    - --bind-address=127.0.0.1
    resources:
      requests:
        cpu: 100m
        # Twice the peak at 1,000 nodes; docs/performance.md has the sizing.
        memory: 200Mi
    securityContext:
      # kubeadm's kubeconfigs are readable by root alone. Root needs no capability for that.
      runAsUser: 0
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    startupProbe:
      httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10277, path: /livez}
      periodSeconds: 2
      timeoutSeconds: 15
      failureThreshold: 60
    livenessProbe:
      httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10277, path: /livez}
      periodSeconds: 10
      timeoutSeconds: 15
      failureThreshold: 3
    readinessProbe:
      httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10277, path: /readyz}
      periodSeconds: 5
      timeoutSeconds: 15
    volumeMounts:
    - name: kubeconfig
      mountPath: /etc/kubernetes/controller-manager.conf
      readOnly: true
  volumes:
  # Never all of /etc/kubernetes, which holds admin.conf and the CA's key. When a mounted file is
  # replaced by rename, the manager hands over and exits, and the kubelet mounts the new one.
  - name: kubeconfig
    hostPath:
      path: /etc/kubernetes/controller-manager.conf
      type: File
