# CPU above one core is wasted, although the intent allows it.
services:
  - name: renderer
    load: {shape: daily, peak: 400}
    objective: 250ms
    cpuTime: 22ms
    threads: 1
    maxCPU: 3
