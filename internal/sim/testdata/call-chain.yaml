# Each service's latency includes that of the ones behind it.
services:
  - name: gateway
    load: {shape: daily, peak: 250}
    objective: 500ms
    cpuTime: 10ms
    cpu: 600m
    calls: [{service: orders}]
  - name: orders
    objective: 350ms
    cpuTime: 20ms
    calls: [{service: stock, perRequest: 0.8}]
  - name: stock
    objective: 200ms
    cpuTime: 18ms
