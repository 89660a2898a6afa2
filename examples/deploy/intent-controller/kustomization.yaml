# The intent controller alone, for any cluster. Apply ../crds.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: trimtab
resources: [namespace.yaml, ../parts/intent-controller]
images:
  - {name: trimtab, newName: registry.example.com/trimtab, newTag: latest} # the image that you built
