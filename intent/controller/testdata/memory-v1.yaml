apiVersion: v1
kind: ConfigMap
metadata:
  namespace: kube-system
  name: trimtab-intent-82b3ade9d00cd1642a4d
  labels:
    trimtab.dev/planner-memory: "1"
data:
  intent: default/web
  workload: Deployment default/web
  memory: "41"
