# Four services share their nodes with background pods and jobs, and two are deployed daily.
services:
  - name: web
    load: {shape: daily, peak: 200}
    objective: 400ms
    threads: 1
    cpu: 900m
    calls: [{service: catalog, perRequest: 0.5}]
  - name: catalog
    objective: 250ms
    cpuTime: 15ms
    ioWait: 30ms
    cpu: 600m
  - name: search
    load: {shape: daily, peak: 120, shift: 5h}
    objective: 300ms
    cpuTime: 30ms
    memory: 1Gi
    startup: 1m
    coldStart: {duration: 2m, factor: 2}
  - name: uploads
    load: {shape: bursts, peak: 80}
    objective: 500ms
    cpuTime: 25ms
    cpu: 500m
    burst: true
background:
  - {name: cache, replicas: 2, cpu: 250m, memory: 1Gi, cpuUse: 100m}
  - {name: monitoring, cpu: 500m, memory: 2Gi}
cronJobs:
  - {name: import, schedule: "40 */2 * * *", duration: 8m, cpu: 1}
  - {name: backup, schedule: "0 3 * * *", duration: 40m, parallelism: 2, cpu: 1500m, memory: 2Gi}
deploys:
  - {service: web, schedule: "0 10,16 * * *"}
  - {service: search, schedule: "30 13 * * *"}
