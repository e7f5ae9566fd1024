# The chart's defaults, for `kubectl apply -k`. Components to add are in kustomize/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd.yaml
- kustomize/generated.yaml
