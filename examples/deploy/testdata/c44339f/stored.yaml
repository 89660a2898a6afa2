# What the release c44339f stored when it ran on a real control plane with the fake LKE, less what the API server adds.
apiVersion: v1
kind: List
items:
- apiVersion: ido.intel.com/v1alpha1
  kind: KPIProfile
  metadata:
    name: p95
    namespace: default
  spec:
    query: vector(180)
    type: latency
  status:
    reason: measured by its own query
    resolved: true
- apiVersion: ido.intel.com/v1alpha1
  kind: KPIProfile
  metadata:
    name: requests
    namespace: default
  spec:
    query: vector(90)
    type: throughput
  status:
    reason: measured by its own query
    resolved: true
- apiVersion: ido.intel.com/v1alpha1
  kind: Intent
  metadata:
    name: web
    namespace: default
  spec:
    active: true
    limits:
      maxCPU: "1"
      maxReplicas: 20
      minCPU: 500m
      minReplicas: 3
    objectives:
    - measuredBy: p95
      name: p95
      tolerance: 0
      value: 200
    - measuredBy: requests
      name: load
      tolerance: 0
      value: 0
    priority: 0.01
    targetRef:
      kind: Deployment
      name: web
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T20:31:57Z"
      message: every objective is met
      observedGeneration: 2
      reason: Met
      status: "True"
      type: Met
    - lastTransitionTime: "2026-12-25T20:31:57Z"
      message: plans are performed
      observedGeneration: 2
      reason: Active
      status: "True"
      type: Acting
    cpu:
      container: app
      request: 750m
      workload: Deployment default/web
    lastPlan:
      actions:
      - reserve room for 5 pods
      - replicas 4→5
      hourlyCost: 0.09
      performed: 2
      reason: 'p95 forecast 249 > 200: replicas 4→5, room reserved for 5 pods'
      time: "2026-12-25T20:31:59Z"
    objectives:
    - name: p95
      value: 180
    - name: load
      value: 90
    observedGeneration: 2
    version: 1
- apiVersion: v1
  data:
    status: |
      version: 1
      time: "2026-12-25T20:32:00Z"
      autoscalerStatus: Running
      clusterWide:
        health:
          status: Healthy
          nodeCounts: {ready: 2, unready: 0, booting: 0, unmatched: 0, neverJoined: 0, missing: 0}
        unschedulablePods: 0
        unneededNodes: 0
      nodeGroups:
      - name: "g6-standard-1"
        size: 0
        usable: 0
        minSize: 0
        maxSize: 1
        hourlyCost: 0.0000
      - name: "g6-standard-2"
        size: 2
        usable: 2
        minSize: 0
        maxSize: 254
        hourlyCost: 0.0720
      nodes:
      - name: "lke1000-101-38ffff680000"
        group: "g6-standard-2"
        instance: "101"
        reason: Reserved
        message: "the reservation of default/web needs it"
      - name: "lke1000-103-57ec35100000"
        group: "g6-standard-2"
        instance: "103"
        reason: Reserved
        message: "the reservation of default/web needs it"
  kind: ConfigMap
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/last-updated: "2026-12-25T20:32:00Z"
    name: cluster-autoscaler-status
    namespace: kube-system
- apiVersion: v1
  data:
    state.json: '{"version":1,"leadSeconds":[2]}'
  kind: ConfigMap
  metadata:
    name: trimtab-autoscaler-state
    namespace: kube-system
- apiVersion: v1
  data:
    intent: default/web
    memory: '{"version":1,"workload":"Deployment default/web","revision":"575531e5dd2195e8f322","models":{"p95":{"curves":[{"cpu":750,"bins":[{"x":2.8903717578961645,"y":5.19295685089021,"weight":40,"age":0},{"x":3.1135153092103742,"y":5.19295685089021,"weight":2,"age":40}]},{"cpu":500,"bins":[{"x":3.4011973816621555,"y":5.19295685089021,"weight":1,"age":0}]}],"variance":0.018413301070104336,"bias":0.0007773805937628094,"coreSeconds":0}},"forecaster":{"time":"2026-12-25T20:32:21.533692664Z","last":90,"levels":[90,90,90,90,90],"gram":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0.717185578],"moments":[0,0,0,0,0,0],"weights":[0,0,0,0,0,0],"history":0.717185578,"recentError":4.198863561005699,"usualError":0.04665403956672999},"budget":{"correction":-0.012879999999999996},"governor":{"lastMet":{"ready":5,"cpu":750,"load":90,"strain":0.9},"lag":0},"load":114.34922652493195}'
    workload: Deployment default/web
  kind: ConfigMap
  metadata:
    labels:
      trimtab.dev/planner-memory: "1"
    name: trimtab-intent-82b3ade9d00cd1642a4d
    namespace: kube-system
- apiVersion: v1
  data:
    memory: '{"version":1,"groups":{"g6-standard-1":{"labels":{"team":"batch"},"diskEncryption":"enabled"},"g6-standard-2":{"diskEncryption":"enabled"}}}'
  kind: ConfigMap
  metadata:
    name: trimtab-node-groups
    namespace: kube-system
- apiVersion: v1
  data:
    reservation.json: '{"version":1,"expires":"2026-12-25T21:16:59.630154814Z","owner":"default/web","namespace":"default","selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"500m","memory":"128Mi"}}}]}},"pods":5,"milliCPU":750,"priority":0.01,"minPods":3}'
  kind: ConfigMap
  metadata:
    labels:
      trimtab.dev/reservation: "true"
    name: trimtab-reservation-82b3ade9d00cd1642a4d
    namespace: kube-system
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: cluster-autoscaler
    namespace: kube-system
  spec:
    acquireTime: "2026-12-25T20:31:56.934396Z"
    holderIdentity: ""
    leaseDurationSeconds: 1
    leaseTransitions: 0
    renewTime: "2026-12-25T20:32:21.393109Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: trimtab-intent-controller
    namespace: kube-system
  spec:
    acquireTime: "2026-12-25T20:31:56.317238Z"
    holderIdentity: ""
    leaseDurationSeconds: 1
    leaseTransitions: 0
    renewTime: "2026-12-25T20:32:21.228064Z"
