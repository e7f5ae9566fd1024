# Limits each agent to its own part of its own record. It needs Kubernetes 1.30.
# Without it, whoever has one agent's credentials can have any armed node reset, or released while it runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-lifecycle-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: node-lifecycle-watchdog}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: is-an-agent
    expression: >-
      request.userInfo.username.matches('^system:serviceaccount:[^:]+:node-lifecycle-agent$') ||
      'node-lifecycle-agents' in request.userInfo.?groups.orValue([])
  validations:
  - message: an agent may write only the record of its own node
    expression: >-
      request.userInfo.username == 'node-lifecycle-agent:' + object.metadata.name ||
      object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  - message: an agent may not change the manager's part of its record
    expression: >-
      ['node-lifecycle-manager.io/assignment', 'node-lifecycle-manager.io/revocation'].all(key,
        object.metadata.?annotations[?key].orValue('') ==
        (oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue('')))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-lifecycle-agent
spec:
  policyName: node-lifecycle-agent
  validationActions: [Deny]
