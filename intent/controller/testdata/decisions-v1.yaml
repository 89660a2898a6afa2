apiVersion: v1
kind: ConfigMap
metadata:
  namespace: kube-system
  name: trimtab-decisions.default.web
  labels: {trimtab.dev/decisions: "1", trimtab.dev/intent-hash: "82b3ade9d0"}
data:
  intent: default/web
  decisions: |
    {"time":"2026-01-01T00:05:00Z","by":"planner","actions":["replicas 4→6"],"reason":"as scripted","outcome":"performed","before":{"replicas":4,"milliCPU":500},"after":{"replicas":6,"milliCPU":500},"inputs":{"objectives":{"latency":{"value":312.123,"target":200},"load":{"value":50}},"load":50,"ready":4,"settled":true,"limits":{"replicas":[3,128],"milliCPU":[500,4000],"setBy":["minReplicas: schedule \"sale\""]}}}
