# The intent controller and the node autoscaler in one process. Apply ../crds.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system # where the cluster-autoscaler keeps its Lease, so that the two never act at once
resources: [../parts/intent-controller]
components: [../parts/node-access]
images:
  - {name: trimtab, newName: registry.example.com/trimtab, newTag: latest} # the image that you built
