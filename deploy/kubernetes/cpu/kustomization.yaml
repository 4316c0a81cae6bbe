# Needs the secrets evidax-tls and evidax-token: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
images:
  - name: evidax
    newName: evidax # your registry's copy
    newTag: 0.1.0
