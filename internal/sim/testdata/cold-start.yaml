# Pods take long to start, and are slow for minutes after that.
services:
  - name: orders
    load: {shape: daily, peak: 400}
    objective: 300ms
    cpuTime: 25ms
    memory: 1536Mi
    startup: 90s
    coldStart: {duration: 3m, factor: 2.5}
