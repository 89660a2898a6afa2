apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: flaky}
spec:
  targetRef: {name: flaky}
  objectives:
    - {name: p95, value: 100, measuredBy: p95latency}
    - {name: load, value: 0, measuredBy: throughput}
  limits: {minReplicas: 3, minCPU: 500m, maxCPU: 500m}
