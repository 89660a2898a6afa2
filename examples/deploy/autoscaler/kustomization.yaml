# The node autoscaler alone, in place of the cluster-autoscaler.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources: [account.yaml, deployment.yaml]
components: [../parts/node-access]
images:
  - {name: trimtab, newName: registry.example.com/trimtab, newTag: latest} # the image that you built
