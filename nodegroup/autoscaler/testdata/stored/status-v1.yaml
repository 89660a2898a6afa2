version: 1
time: "2026-01-01T00:00:30Z"
autoscalerStatus: Running
clusterWide:
  health:
    status: Healthy
    nodeCounts: {ready: 3, unready: 0, booting: 0, unmatched: 0, neverJoined: 0, missing: 0}
  unschedulablePods: 1
  unneededNodes: 0
nodeGroups:
- name: "g6-standard-2"
  size: 1
  usable: 1
  minSize: 0
  maxSize: 10
  hourlyCost: 0.0360
  backoff: {until: "2026-01-01T00:05:15Z", reason: "WHY"}
ignored:
- {id: "102", nodes: 2, reason: "WHY"}
nodes:
- name: "NODE"
  group: ""
  instance: "102"
  reason: Unmanaged
  message: "it belongs to no node group: WHY"
- name: "NODE"
  group: ""
  instance: "102"
  reason: Unmanaged
  message: "it belongs to no node group: WHY"
- name: "NODE"
  group: "g6-standard-2"
  instance: "101"
  reason: Utilized
  message: "its pods' requests are at or above the utilization threshold"
