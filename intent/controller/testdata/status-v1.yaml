apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata:
  namespace: default
  name: web
spec:
  targetRef: {name: web}
  objectives:
    - {name: latency, value: 200, measuredBy: p95}
status:
  version: 1
  observedGeneration: 1
  objectives:
    - {name: latency, value: 240.5}
  cpu: {workload: Deployment default/web, container: app, request: 750m}
  lastPlan:
    time: "2026-01-01T00:00:00Z"
    actions: [cpu 500m→750m]
    performed: 1
    reason: latency 240.5 > 200
    hourlyCost: 0.054
  conditions:
    - {type: Met, status: "False", reason: Missed, message: "latency is 240.5, above 200", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: Acting, status: "True", reason: Active, message: plans are performed, observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}
