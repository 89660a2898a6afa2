# The shop of shared-cluster.yaml on public traces, which are not in the repository.
# docs/simulator.md says where to get them. Name their folder with --trace-dir.
days: 5
services:
  - name: storefront
    load: {trace: wikipedia.csv, peak: 400}
    objective: 400ms
    cpuTime: 15ms
    threads: 1
    cpu: 900m
    calls:
      - {service: catalog}
      - {service: checkout, perRequest: 0.1}
  - name: catalog
    load: {trace: ms-db-app-4.csv, peak: 120}
    objective: 150ms
    cpuTime: 8ms
    ioWait: 20ms
    cpu: 600m
  - name: checkout
    objective: 500ms
    cpuTime: 35ms
    ioWait: 80ms
    memory: 1536Mi
    startup: 90s
    coldStart: {duration: 3m, factor: 2.5}
    slowDependency: {schedule: "10 14 * * 2,4", duration: 25m, delay: 800ms}
  - name: search
    load: {trace: alibaba-llm.csv, peak: 200}
    objective: 250ms
    cpuTime: 25ms
    cpu: 1200m
    memory: 1Gi
  - name: images
    load: {trace: worldcup-1998.csv, peak: 150}
    objective: 300ms
    cpuTime: 30ms
    cpu: 500m
    burst: true
  - name: back-office
    load: {trace: ms-db-app-1.csv, peak: 150}
    objective: 400ms
    cpuTime: 20ms
    ioWait: 60ms
    cpu: 800m
  - name: accounts
    load: {trace: crane-15.csv, peak: 250}
    objective: 100ms
    cpuTime: 5ms
    ioWait: 10ms
    cpu: 500m
    memory: 256Mi
  - name: webhooks
    load: {trace: ms-db-app-2.csv, peak: 60}
    objective: 500ms
    cpuTime: 10ms
    ioWait: 150ms
    cpu: 300m
    memory: 256Mi
    prometheus: {cpuUse: false}
background:
  - {name: ingress, replicas: 2, cpu: 300m, memory: 256Mi, cpuUse: 150m}
  - {name: prometheus, cpu: 500m, memory: 3Gi}
  - {name: cache, replicas: 3, cpu: 200m, memory: 1Gi, cpuUse: 50m}
cronJobs:
  - {name: feed-import, schedule: "20 * * * *", duration: 6m, cpu: 1, memory: 1Gi}
  - {name: nightly-report, schedule: "0 2 * * *", duration: 45m, parallelism: 3, cpu: 1500m, memory: 2Gi}
deploys:
  - {service: storefront, schedule: "0 10,15 * * 1-5"}
  - {service: checkout, schedule: "30 11 * * 1-5"}
  - {service: search, schedule: "0 9 * * 3", cpuTime: 32ms}
