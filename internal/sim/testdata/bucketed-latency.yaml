# The objective lies inside the bucket from 100 to 250 ms, so the measured p95 is not the true one.
services:
  - name: web
    load: {shape: daily, peak: 500}
    objective: 200ms
