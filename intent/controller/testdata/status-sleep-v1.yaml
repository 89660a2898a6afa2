apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata:
  namespace: default
  name: web
  finalizers: [trimtab.dev/wake]
spec:
  targetRef: {name: web}
  objectives:
    - {name: latency, value: 200, measuredBy: p95}
  schedules:
    - {name: night, start: "0 22 31 12 *", duration: 2h, maxReplicas: 0}
status:
  version: 1
  bounds:
    minReplicas: 0
    maxReplicas: 0
    message: 'zero replicas: schedule "night"'
    windows:
      - {name: night, phase: Open, closes: "2026-01-01T00:00:00Z"}
  sleep:
    phase: Asleep
    since: "2025-12-31T22:00:00Z"
    schedule: night
    targetRef: {kind: Deployment, name: web}
    targetUID: 6f1d0c52-3c1e-4d0b-9d57-0a4c1b7e2f10
    targetGeneration: 1
    replicas: 7
    podStartSeconds: 30
