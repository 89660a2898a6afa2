apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata:
  name: web
spec:
  targetRef: {kind: Deployment, name: web}
  objectives:
    - {name: p95, value: 200, measuredBy: web-p95}
    - {name: load, value: 0, measuredBy: web-requests} # asks for nothing; it tells the planner the load
    - {name: availability, value: 0.999, measuredBy: availability}
  limits: {minReplicas: 2, maxReplicas: 50, minCPU: 500m, maxCPU: "2"}
