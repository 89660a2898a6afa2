apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata:
  name: web-p95
spec:
  type: latency
  description: 95th percentile of the response time, in milliseconds
  query: |-
    1000 * histogram_quantile(0.95,
      sum by (le) (rate(http_request_duration_seconds_bucket{namespace="default",app="web"}[1m])))
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata:
  name: web-requests
spec:
  type: throughput
  description: Requests a second
  query: sum(rate(http_request_duration_seconds_count{namespace="default",app="web"}[1m]))
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata:
  name: availability
spec:
  type: availability
  description: Worked out from the pods' own failures, so it needs no query
