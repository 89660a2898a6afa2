# The load rises almost sevenfold within a minute, at the same time each morning.
days: 3
services:
  - name: office
    load: {shape: timetable, peak: 300}
    objective: 300ms
    cpuTime: 25ms
