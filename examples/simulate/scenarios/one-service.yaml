# An API that spends most of each request waiting for its database, which is slow
# for twenty minutes every afternoon. Its objective lies between two histogram buckets.
days: 3
services:
  - name: api
    load: {shape: daily, peak: 800}
    objective: 300ms
    cpuTime: 12ms
    ioWait: 90ms
    cpu: 1200m
    slowDependency: {schedule: "30 15 * * *", duration: 20m, delay: 500ms}
