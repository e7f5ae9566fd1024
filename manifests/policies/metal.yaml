# Machines with a BMC: fail their pods over as soon as it says that the power is off.
# The manager needs --fence-devices and rbac-fencing.yaml; see docs/fencing.md.
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: metal
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/pool: metal
  fencing:
    # PowerOff also switches off a machine that hangs.
    mode: Observe
