# A sale opens at 18:00 in Berlin on the second day, and the load is at once eight times as high.
# No forecast can know that, but the shop's schedule does.
days: 2
services:
  - name: shop
    load:
      shape: daily
      peak: 200
      surges: [{schedule: "0 17 6 1 *", duration: 2h, factor: 8}]
    objective: 250ms
    startup: 90s
    schedules:
      - {name: sale, start: "0 18 6 1 *", timeZone: Europe/Berlin, duration: 2h, minReplicas: 40}
