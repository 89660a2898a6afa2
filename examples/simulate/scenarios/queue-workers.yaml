# Two workers of queues. One computes, and may fall 20,000 items behind. The other mostly
# waits for another company's API, and none of its items should wait over five minutes.
days: 3
services:
  - name: thumbnails
    load: {shape: daily, peak: 150}
    queue: {backlog: 20000}
    cpuTime: 80ms
    cpu: 1200m
  - name: mailer
    load: {shape: bursts, peak: 200}
    queue: {age: 5m, concurrency: 4}
    cpuTime: 4ms
    ioWait: 400ms
    cpu: 300m
    memory: 256Mi
