# Profiles as IDO's users write them: their queries are in the operator's file.
apiVersion: "ido.intel.com/v1alpha1"
kind: KPIProfile
metadata:
  name: p95latency
spec:
  type: "latency"
  description: "Milliseconds."
---
apiVersion: "ido.intel.com/v1alpha1"
kind: KPIProfile
metadata:
  name: throughput
spec:
  type: "throughput"
  minimize: False
---
apiVersion: "ido.intel.com/v1alpha1"
kind: KPIProfile
metadata:
  name: availability
spec:
  type: "availability"
  minimize: False
