# Trimtab sees only latency and throughput. The baseline's HPA still sees CPU use.
services:
  - name: web
    load: {shape: daily, peak: 500}
    objective: 250ms
    ioWait: 20ms
    prometheus: {cpuUse: false}
