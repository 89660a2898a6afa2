# An intent as IDO's users write it, for pods without requests.
apiVersion: "ido.intel.com/v1alpha1"
kind: Intent
metadata:
  name: legacy
spec:
  targetRef:
    kind: "Deployment"
    name: "default/legacy"
  priority: 1.0
  objectives:
    - name: legacy-p95
      value: 100
      tolerance: 0.1
      measuredBy: default/p95latency
    - name: legacy-availability
      value: 0.99
      measuredBy: default/availability
    - name: legacy-rps
      value: 0.0
      measuredBy: default/throughput
---
# Only more CPU can meet this one. It has no load to go by, and a query of its own.
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: pair}
spec:
  targetRef: {name: pair}
  objectives:
    - {name: p95, value: 100, measuredBy: pair-p95}
  limits: {minReplicas: 2, maxReplicas: 2}
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {name: pair-p95}
spec:
  type: latency
  query: histogram_quantile(0.95, rate(latency_ms_bucket{deployment="pair"}[2s]))
---
# These two are at fault, and must disturb no other.
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: typo}
spec:
  targetRef: {name: wbe}
  objectives:
    - {name: p95, value: 100, measuredBy: p95latency}
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {name: elsewhere}
spec:
  type: latency
  query: up
  props: {endpoint: "PROMETHEUS/elsewhere"}
