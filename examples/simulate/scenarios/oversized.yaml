# Thirty services that ask for more than they use. Their requests are sizes that are common in published
# manifests and traces. Those sources do not give the use, so it is assumed: each comment has the ratio of the
# request to one pod's peak use at two replicas. The first 26 services take the ratios in turn, 1.5, 2, 3, 5, 8
# and 15 for CPU and 1.2, 1.5, 2, 3, 4 and 6 for memory. The last four are busy, and need more replicas by day.
#
# The first day is the warm-up, and gives the history that a cut needs.
days: 3
services:
  - name: currency # CPU 1.5, memory 1.2
    load: {shape: daily, peak: 26.7}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 500ms
    cpu: 100m
    burst: true
    memory: 64Mi
    memoryLimit: 64Mi
    memoryUse: {base: 51Mi}
    sizing: &both {cpu: true, memory: true}
  - name: email # CPU 2, memory 1.5
    load: {shape: daily, peak: 20, shift: 1h}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 100m
    memory: 64Mi
    memoryUse: {base: 41Mi}
    sizing: *both
  - name: shipping # CPU 3, memory 2
    load: {shape: flat, peak: 13.3}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 500ms
    cpu: 100m
    burst: true
    memory: 64Mi
    memoryLimit: 64Mi
    memoryUse: {base: 31Mi}
    sizing: *both
  - name: cart # CPU 5, memory 3
    load: {shape: bursts, peak: 16}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 200m
    memory: 64Mi
    memoryUse: {base: 14Mi, daily: 6Mi}
    sizing: *both
  - name: ads # CPU 8, memory 4
    load: {shape: daily, peak: 10}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 500ms
    cpu: 200m
    burst: true
    memory: 180Mi
    memoryLimit: 180Mi
    memoryUse: {base: 43Mi}
    sizing: *both
  - name: recommendations # CPU 15, memory 6
    load: {shape: timetable, peak: 2.67}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 100m
    memory: 220Mi
    memoryUse: {base: 35Mi}
    sizing: *both
  - name: previews # CPU 1.5, memory 1.5
    load: {shape: daily, peak: 40, shift: 2h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 300m
    burst: true
    memory: 256Mi
    memoryLimit: 256Mi
    memoryUse: {base: 165Mi}
    sizing: *both
  - name: flags # CPU 2, memory 2
    load: {shape: daily, peak: 25, shift: 3h}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 125m
    memory: 238Mi
    memoryUse: {base: 115Mi}
    sizing: *both
  - name: geo # CPU 3, memory 3
    load: {shape: daily, peak: 16.7}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 500ms
    cpu: 125m
    burst: true
    memory: 238Mi
    memoryLimit: 238Mi
    memoryUse: {base: 52Mi, daily: 25Mi}
    sizing: *both
  - name: avatars # CPU 5, memory 4
    load: {shape: flat, peak: 10}
    cpuTime: 5ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 125m
    memory: 477Mi
    memoryUse: {base: 91Mi, leak: 1Mi}
    sizing: *both
  - name: sessions # CPU 8, memory 6
    load: {shape: bursts, peak: 6.25}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 250m
    burst: true
    memory: 477Mi
    memoryLimit: 477Mi
    memoryUse: {base: 77Mi}
    sizing: *both
  - name: notifications # CPU 15, memory 1.2
    load: {shape: daily, peak: 3.33, shift: 3h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 250m
    memory: 477Mi
    memoryUse: {base: 385Mi}
    sizing: *both
  - name: coupons # CPU 1.5, memory 2
    load: {shape: timetable, peak: 33.3}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 250m
    burst: true
    memory: 477Mi
    memoryLimit: 477Mi
    memoryUse: {base: 231Mi}
    sizing: *both
  - name: tax # CPU 2, memory 3
    load: {shape: daily, peak: 25, shift: 1h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 250m
    memory: 954Mi
    memoryUse: {base: 206Mi, daily: 102Mi}
    sizing: *both
  - name: reviews # CPU 3, memory 4
    load: {shape: daily, peak: 33.3, shift: 2h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 500m
    burst: true
    memory: 954Mi
    memoryLimit: 954Mi
    memoryUse: {base: 183Mi, leak: 2Mi}
    sizing: *both
  - name: inventory # CPU 5, memory 6
    load: {shape: daily, peak: 20, shift: 3h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 500m
    memory: 954Mi
    memoryUse: {base: 154Mi}
    sizing: *both
  - name: wishlist # CPU 8, memory 1.2
    load: {shape: flat, peak: 12.5}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 500m
    burst: true
    memory: 954Mi
    memoryLimit: 954Mi
    memoryUse: {base: 771Mi}
    sizing: *both
  - name: invoices # CPU 15, memory 1.5
    load: {shape: bursts, peak: 6.67}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 500m
    memory: 954Mi
    memoryUse: {base: 617Mi}
    sizing: *both
  - name: exports # CPU 1.5, memory 3
    load: {shape: daily, peak: 66.7, shift: 2h}
    cpuTime: 10ms
    ioWait: 20ms
    objective: 500ms
    cpu: 500m
    burst: true
    memory: 1907Mi
    memoryLimit: 1907Mi
    memoryUse: {base: 412Mi, daily: 205Mi}
    sizing: *both
  - name: billing # CPU 2, memory 4
    load: {shape: timetable, peak: 25}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 1907Mi
    memoryUse: {base: 366Mi, leak: 4Mi}
    sizing: *both
  - name: admin # CPU 3, memory 6
    load: {shape: daily, peak: 16.6}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    burst: true
    memory: 1907Mi
    memoryLimit: 1907Mi
    memoryUse: {base: 308Mi}
    sizing: *both
  - name: partners # CPU 5, memory 1.2
    load: {shape: daily, peak: 10, shift: 1h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 1907Mi
    memoryUse: {base: 1542Mi}
    sizing: *both
  - name: reports # CPU 8, memory 1.5
    load: {shape: daily, peak: 6.25, shift: 2h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    burst: true
    memory: 3815Mi
    memoryLimit: 3815Mi
    memoryUse: {base: 2469Mi}
    sizing: *both
  - name: ledger # CPU 15, memory 2
    load: {shape: flat, peak: 3.33}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 3815Mi
    memoryUse: {base: 1234Mi, daily: 617Mi}
    sizing: *both
  - name: fraud # CPU 1.5, memory 4
    load: {shape: bursts, peak: 33.4}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    burst: true
    memory: 3815Mi
    memoryLimit: 3815Mi
    memoryUse: {base: 709Mi, leak: 9Mi}
    sizing: *both
  - name: documents # CPU 2, memory 6
    load: {shape: daily, peak: 25, shift: 1h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 3815Mi
    memoryUse: {base: 617Mi}
    sizing: *both
  - name: storefront # CPU 0.4, memory 2
    load: {shape: daily, peak: 125, shift: 2h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    burst: true
    memory: 1907Mi
    memoryLimit: 1907Mi
    memoryUse: {base: 925Mi}
    sizing: *both
  - name: search # CPU 0.5, memory 1.5
    load: {shape: daily, peak: 100, shift: 3h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 1907Mi
    memoryUse: {base: 1234Mi}
    sizing: *both
  - name: catalog # CPU 0.7, memory 3
    load: {shape: daily, peak: 71.5}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    burst: true
    memory: 1907Mi
    memoryLimit: 1907Mi
    memoryUse: {base: 412Mi, daily: 205Mi}
    sizing: *both
  - name: checkout # CPU 0.8, memory 2
    load: {shape: daily, peak: 62.5, shift: 1h}
    cpuTime: 40ms
    ioWait: 20ms
    objective: 1000ms
    cpu: 1000m
    memory: 1907Mi
    memoryUse: {base: 709Mi, leak: 9Mi}
    sizing: *both
background:
  - {name: ingress, replicas: 2, cpu: 300m, memory: 256Mi, cpuUse: 150m}
  - {name: prometheus, cpu: 500m, memory: 3Gi}
cronJobs:
  - {name: feed-import, schedule: "20 * * * *", duration: 6m, cpu: 500m, memory: 1Gi}
deploys:
  - {service: avatars, schedule: "30 11 * * *"}
  - {service: reviews, schedule: "20 11 * * *"}
  - {service: billing, schedule: "10 11 * * *"}
  - {service: fraud, schedule: "0 11 * * *"}
  - {service: checkout, schedule: "50 11 * * *"}
  - {service: storefront, schedule: "0 10,15 * * 1-5"}
  - {service: reports, schedule: "0 16 * * 2"}
  - {service: sessions, schedule: "0 9 * * 3"}
