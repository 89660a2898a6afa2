apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata:
  name: web
spec:
  targetRef: {name: web}
  objectives:
    - {name: p95, value: 250, measuredBy: "builtin:p95"} # milliseconds
    - {name: errors, value: 0.01, measuredBy: "builtin:errors"} # a fraction
  limits: {minReplicas: 2, maxReplicas: 50, minCPU: 500m, maxCPU: "2"}
