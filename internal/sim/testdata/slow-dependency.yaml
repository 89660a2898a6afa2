# Three times a day the database is slow, and more pods do not help.
services:
  - name: api
    load: {shape: daily, peak: 500}
    objective: 250ms
    ioWait: 30ms
    slowDependency: {schedule: "15 4,11,19 * * *", duration: 25m, delay: 600ms}
