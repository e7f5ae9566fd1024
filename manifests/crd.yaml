---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodelifecyclepolicies.node-lifecycle-manager.io
spec:
  group: node-lifecycle-manager.io
  names:
    kind: NodeLifecyclePolicy
    listKind: NodeLifecyclePolicyList
    plural: nodelifecyclepolicies
    shortNames:
    - nlp
    singular: nodelifecyclepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - description: The nodes that follow it.
      jsonPath: .status.nodes
      name: Nodes
      type: integer
    - description: The nodes that it selects, but that follow another policy.
      jsonPath: .status.lostNodes
      name: Lost
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Workable")].status
      name: Workable
      type: string
    - jsonPath: .status.conditions[?(@.type=="Workable")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeLifecyclePolicy gives the nodes that it selects their own timings, rate and rules.
          A node follows one policy, and nothing is merged between policies.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the policy's settings. A field that is left out comes
              from the manager's flags.
            properties:
              allNodes:
                description: AllNodes picks every node. A policy has either this or
                  a nodeSelector.
                type: boolean
              conditions:
                description: Conditions are rules that act on node conditions, such
                  as those of Node Problem Detector.
                items:
                  description: ConditionRule acts on a node condition that lasts.
                  properties:
                    action:
                      description: |-
                        Action is NoSchedule, which adds the taint node-lifecycle-manager.io/unhealthy. Drain also moves the node's
                        pods, Fence also cuts its power, and Repair also starts a repair.
                      enum:
                      - NoSchedule
                      - Drain
                      - Fence
                      - Repair
                      maxLength: 16
                      type: string
                    for:
                      description: |-
                        For is how long the condition must last, on the manager's own clock. The default is 0.
                        The taint stays until the condition has been healthy for as long, or for 5 minutes if that is less.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 0 to 10 years, such as 90s
                          or 1h30m
                        rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                          && duration(self) <= duration('87600h')
                    status:
                      description: Status is the one that means trouble. In YAML,
                        quote "True" and "False".
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Type is the condition's type, such as KernelDeadlock.
                      maxLength: 316
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must not be Ready, which gracePeriod and podEvictionTimeout
                          govern
                        rule: self != 'Ready'
                  required:
                  - action
                  - status
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              degradedAction:
                description: DegradedAction is None, Report, Taint or Evict, as --degraded-node-action.
                enum:
                - None
                - Report
                - Taint
                - Evict
                type: string
              disruptionBudgetWait:
                description: DisruptionBudgetWait is how long a PodDisruptionBudget
                  may delay an eviction, as --disruption-budget-wait.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 0 to 10 years, such as 90s or 1h30m
                  rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                    && duration(self) <= duration('87600h')
              evictionRate:
                description: |-
                  EvictionRate is the nodes a second, per zone, that get a NoExecute taint. With it, the
                  policy's nodes queue on their own. A braked zone still slows or stops them.
                minimum: 0
                type: number
              excludeDisruption:
                description: |-
                  ExcludeDisruption leaves the nodes out of the zones' brakes, as the label
                  node.kubernetes.io/exclude-disruption does, and out of mass silence.
                type: boolean
              fencing:
                description: Fencing fails a node's pods over as soon as its machine
                  is known to be off.
                properties:
                  after:
                    description: After is a further wait after the grace period before
                      a power-off. The default is 0.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0 to 10 years, such as 90s
                        or 1h30m
                      rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                        && duration(self) <= duration('87600h')
                  controlPlane:
                    description: |-
                      ControlPlane lets a control-plane or etcd node be switched off or repaired too, if there are at least
                      three, and all the others are Ready.
                    type: boolean
                  maintenanceGrace:
                    description: |-
                      MaintenanceGrace is the silence allowed to a node under maintenance, such as a cordoned one,
                      before a power-off. The default is 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0 to 10 years, such as 90s
                        or 1h30m
                      rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                        && duration(self) <= duration('87600h')
                  maxAtOnce:
                    description: MaxAtOnce is the most machines that are being powered
                      off at one time. The default is 1.
                    format: int32
                    minimum: 1
                    type: integer
                  maxSilentTogether:
                    description: |-
                      MaxSilentTogether is the most machines that may fall silent together, with their power on, and
                      still be switched off. More than that points to the network. The default is 2.
                    format: int32
                    minimum: 1
                    type: integer
                  mode:
                    default: Observe
                    description: Mode is Observe, which only asks the devices, or
                      PowerOff, which may also switch a machine off.
                    enum:
                    - Observe
                    - PowerOff
                    maxLength: 16
                    type: string
                  powerOn:
                    description: PowerOn switches a machine that we powered off on
                      again, once it is empty.
                    type: boolean
                  watchdog:
                    description: Watchdog gives failover with no fence device. An
                      armed node that is cut off from everything resets itself.
                    properties:
                      accept:
                        description: |-
                          Accept says which watchdogs count. Drilled, the default, is a hardware watchdog that has passed a drill.
                          Hardware waives the drill. Any also takes softdog and virtual machines, which may fail to reset in time.
                        enum:
                        - Drilled
                        - Hardware
                        - Any
                        maxLength: 16
                        type: string
                      resetAfter:
                        description: ResetAfter is how long a node may be cut off
                          from everything before it resets itself. The default is
                          10s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 3s
                          rule: '!self.matches(''^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$'')
                            || duration(self) >= duration(''3s'')'
                        - message: must be a duration from 0 to 10 years, such as
                            90s or 1h30m
                          rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                            && duration(self) <= duration('87600h')
                    type: object
                type: object
              gracePeriod:
                description: GracePeriod is the silence before a node is marked Unknown,
                  as --node-monitor-grace-period.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be above 0
                  rule: self.matches('[1-9]')
                - message: must be a duration from 0 to 10 years, such as 90s or 1h30m
                  rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                    && duration(self) <= duration('87600h')
              keepPodsReady:
                description: KeepPodsReady leaves the pods of a silent node in their
                  Services, for a site that may only have lost its uplink.
                type: boolean
              kubeletAnswersHold:
                description: |-
                  KubeletAnswersHold is the longest that a silent node keeps its pods while its kubelet
                  completes TLS handshakes. With 0, the default, no connection is made to any node.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 0 to 10 years, such as 90s or 1h30m
                  rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                    && duration(self) <= duration('87600h')
              maxAffected:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxAffected is the most of the policy's nodes that condition rules and repairs may take out of service, and
                  likewise power-offs: a count, or a share that is rounded down to at least 1. The default is 20%.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count from 1 to 1000000, or a share from 1% to
                    100%
                  rule: 'type(self) == int ? self >= 1 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]?)%$'')'
              nodeSelector:
                description: |-
                  NodeSelector picks the nodes by their labels, and must not be empty. A kubelet can set most of its own
                  labels, but none that starts with node-restriction.kubernetes.io/.
                properties:
                  matchExpressions:
                    description: MatchExpressions are requirements that a node must
                      all meet.
                    items:
                      description: LabelRequirement relates a node's label to some
                        values.
                      properties:
                        key:
                          description: Key is the label's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as pool or example.com/pool
                            rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                              && !self.matches('^[^/]{254}')
                        operator:
                          description: Operator is In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: Values are those of In and NotIn.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: operator must be In or NotIn with values, or Exists
                          or DoesNotExist without
                        rule: 'has(self.values) && size(self.values) > 0 ? self.operator
                          == ''In'' || self.operator == ''NotIn'' : self.operator
                          == ''Exists'' || self.operator == ''DoesNotExist'''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: MatchLabels are labels that a node must have, each
                      with that value.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as pool or example.com/pool
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !key.matches('^[^/]{254}'))
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'needs matchLabels or matchExpressions; for every node,
                    use allNodes: true instead'
                  rule: has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions)
                    && size(self.matchExpressions) > 0
              podEvictionTimeout:
                description: |-
                  PodEvictionTimeout stands in for the 300 s of a pod's two default tolerations, as
                  --pod-eviction-timeout. It is a duration, or Never. A pod's own toleration still wins.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be Never, or a duration from 0 to 10 years, such as
                    90s or 1h30m
                  rule: self == 'Never' || self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                    && duration(self) <= duration('87600h')
              priority:
                default: 0
                description: 'Priority decides between policies that select one node:
                  the highest wins, and then the first name.'
                format: int32
                type: integer
              repair:
                description: Repair has broken nodes drained, and then rebooted, remediated
                  or deleted.
                properties:
                  drainTimeout:
                    description: |-
                      DrainTimeout is how long the pods get to leave. After that the repair gives up, because it never
                      overrides a PodDisruptionBudget. The default is 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                    - message: must be a duration from 0 to 10 years, such as 90s
                        or 1h30m
                      rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                        && duration(self) <= duration('87600h')
                  healthyFor:
                    description: HealthyFor is how long the node must be healthy before
                      it returns to service. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0 to 10 years, such as 90s
                        or 1h30m
                      rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                        && duration(self) <= duration('87600h')
                  notReadyFor:
                    description: |-
                      NotReadyFor also repairs a node that has not been Ready for this long.
                      Without it, only condition rules and the repair command start a repair.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                    - message: must be a duration from 0 to 10 years, such as 90s
                        or 1h30m
                      rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                        && duration(self) <= duration('87600h')
                  steps:
                    description: Steps are the cures, from the mildest up.
                    items:
                      description: RepairStep is one attempt to cure a node.
                      properties:
                        action:
                          description: |-
                            Action is Reboot, by the node's fence devices or watchdog; Remediate, which hands the node to a medik8s
                            remediator; or DeleteNode, which must be the last step.
                          enum:
                          - Reboot
                          - Remediate
                          - DeleteNode
                          maxLength: 16
                          type: string
                        template:
                          description: Template is the apiVersion, kind, namespace
                            and name of the remediator's template, for Remediate.
                          properties:
                            apiVersion:
                              description: APIVersion is the template's group and
                                version, such as self-node-remediation.medik8s.io/v1alpha1.
                              maxLength: 316
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]+$
                              type: string
                            kind:
                              description: Kind ends in Template. The object that
                                we create has this kind less that word.
                              maxLength: 63
                              pattern: ^[A-Z][A-Za-z0-9]*Template$
                              type: string
                            name:
                              description: Name is the template's.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: Namespace is that of the template, and
                                of the object that we create.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          - namespace
                          type: object
                        timeout:
                          description: Timeout is how long the node gets to be healthy,
                            before the next step is taken. The default is 20m.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be above 0
                            rule: self.matches('[1-9]')
                          - message: must be a duration from 0 to 10 years, such as
                              90s or 1h30m
                            rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                              && duration(self) <= duration('87600h')
                      required:
                      - action
                      type: object
                      x-kubernetes-validations:
                      - message: 'template: the action Remediate needs one, and no
                          other action takes one'
                        rule: has(self.template) == (self.action == 'Remediate')
                    maxItems: 5
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - steps
                type: object
                x-kubernetes-validations:
                - message: 'steps: DeleteNode must be the last step'
                  rule: '!self.steps.exists(s, s.action == ''DeleteNode'') || self.steps.exists_one(s,
                    s.action == ''DeleteNode'') && self.steps[size(self.steps) - 1].action
                    == ''DeleteNode'''
              startupGracePeriod:
                description: StartupGracePeriod is the silence allowed to a new node,
                  as --node-startup-grace-period.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be above 0
                  rule: self.matches('[1-9]')
                - message: must be a duration from 0 to 10 years, such as 90s or 1h30m
                  rule: self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$')
                    && duration(self) <= duration('87600h')
            type: object
            x-kubernetes-validations:
            - message: 'conditions[].action Fence needs fencing.mode: PowerOff'
              rule: '!has(self.conditions) || self.conditions.all(c, c.action != ''Fence'')
                || has(self.fencing) && self.fencing.mode == ''PowerOff'''
            - message: conditions[].action Repair needs repair.steps
              rule: '!has(self.conditions) || self.conditions.all(c, c.action != ''Repair'')
                || has(self.repair)'
            - message: 'needs exactly one of nodeSelector and allNodes: true'
              rule: has(self.nodeSelector) != (has(self.allNodes) && self.allNodes)
          status:
            description: Status is kept by the leading manager.
            properties:
              conditions:
                description: Conditions has Workable, which is False if the policy
                  cannot work as written, and says why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lostNodes:
                description: LostNodes counts the nodes that it selects, but that
                  follow another policy.
                format: int32
                type: integer
              nodes:
                description: Nodes counts the nodes that follow the policy.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
