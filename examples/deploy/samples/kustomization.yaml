# Objectives for a Deployment named web. Change the name to your workload's.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: default
resources: [intent.yaml]
