image:
  repository: localhost/node-lifecycle-manager
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The manager's flags, such as --node-monitor-grace-period=40s.
args: []

# Whether kube-controller-manager's own controller runs: auto, on or off. See values-managed.yaml.
builtInController: auto

# False makes it an ordinary pod, which needs a network plugin and keeps off tainted nodes.
hostNetwork: true

# Null means one for each selected node that is alive, up to 5, but leaves one of three or more free.
# Where Helm cannot see the cluster, it means 2.
replicas: null

# Null means node-role.kubernetes.io/control-plane.
nodeSelector: null

# For taints of your own on those nodes. With hostNetwork, every NoSchedule taint is tolerated already.
tolerations: []

# The node's own API server, which needs no kube-proxy or DNS. Empty means the kubernetes Service.
apiServer: https://127.0.0.1:6443

# The HTTPS port. With hostNetwork it is on the node's network.
port: 10277

resources:
  requests:
    cpu: 100m
    memory: 200Mi

# These go into the pod as they are. Without hostNetwork or an affinity, replicas prefer different nodes and zones.
priorityClassName: system-node-critical
affinity: {}
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
env: []
extraVolumes: []
extraVolumeMounts: []

# Such as the cloud role that a fence agent assumes.
serviceAccountAnnotations: {}

# The spec of each NodeLifecyclePolicy, by name:
#   spot:
#     nodeSelector: {matchLabels: {pool: spot}}
#     evictionRate: 5
policies: {}

fencing:
  # The `nodes` of a device file. Quote numbers: Helm would read `plug: 010` as 8.
  #   worker-1:
  #   - redfish: {url: "https://bmc-1.example/redfish/v1/Systems/1", username: fence, passwordFile: password}
  devices: {}
  # The devices of all other nodes, from Metal3, such as {namespace: metal3}.
  # The chart grants the rights for these hosts, and for each secretRef above.
  bareMetalHosts: {}
  # Says that the image has fence agents, although it has the name of the one without.
  imageHasFenceAgents: false
  # The files that the devices name, such as `password`. --set-file keeps them out of this one.
  files: {}
  # In place of devices, bareMetalHosts and files: a Secret of your own, with the key devices.yaml and those files.
  existingSecret: ""

repair:
  # The steps Remediate and DeleteNode each need a role, which the chart adds for the policies above.
  # Name here those that policies from elsewhere use.
  roles: []

# Runs node-lifecycle-agent, for policies with fencing.watchdog. Read docs/watchdog.md first: an armed node that is
# cut off from everything resets itself.
watchdog:
  enabled: false
  device: /dev/watchdog0
  # The TCP port on which agents ask each other. It must be open between all their nodes.
  port: 10278
  # Empty means every Linux node.
  nodeSelector: {}

# The next two need the Prometheus operator. Give them the labels that your Prometheus selects.
podMonitor:
  # This also opens the port on the node's other addresses.
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
