# An objective for a Deployment named web. Change the name, and the queries to your service's metrics.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: default
resources: [profiles.yaml, intent.yaml]
