# Most of a request's time is I/O, so latency says little about load until the pods are nearly full.
services:
  - name: api
    load: {shape: daily, peak: 500}
    objective: 400ms
    cpuTime: 20ms
    ioWait: 140ms
