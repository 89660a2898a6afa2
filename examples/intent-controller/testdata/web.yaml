apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: web}
spec:
  targetRef: {name: web}
  objectives:
    - {name: p95, value: 100, measuredBy: p95latency}
    - {name: load, value: 0, measuredBy: throughput}
  limits: {minReplicas: 2, maxReplicas: 40, minCPU: 500m, maxCPU: 500m}
