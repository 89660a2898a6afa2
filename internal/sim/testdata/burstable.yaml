# The pods have no CPU limit, so their speed depends on their neighbours and not on their request.
services:
  - name: images
    load: {shape: daily, peak: 400}
    objective: 250ms
    cpuTime: 30ms
    cpu: 500m
    burst: true
