apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata:
  namespace: default
  name: web
  annotations:
    trimtab.dev/status: >-
      {"version":1,"observedGeneration":1,"objectives":[{"name":"latency","value":240.5}],
      "cpu":{"workload":"Deployment default/web","container":"app","request":"750m"},
      "lastPlan":{"time":"2026-01-01T00:00:00Z","actions":["cpu 500m→750m"],"performed":1},
      "conditions":[{"type":"Met","status":"False","reason":"Missed","message":"latency is 240.5, above 200","lastTransitionTime":"2026-01-01T00:00:00Z"}]}
spec:
  targetRef: {name: web}
  objectives:
    - {name: latency, value: 200, measuredBy: p95}
