# A running pod of a Deployment, with the fields that the API server and the kubelet fill in.
metadata:
  namespace: default
  creationTimestamp: "2025-12-31T23:00:00Z"
  generation: 1
  labels: {app: web, pod-template-hash: 6d4cf56db6}
spec:
  containers:
    - name: app
      image: registry.example.com/shop/web:1.24.3
      imagePullPolicy: IfNotPresent
      env:
        - {name: LOG_LEVEL, value: info}
        - {name: DATABASE_HOST, value: db.shop.svc}
      ports: [{name: http, containerPort: 8080, protocol: TCP}]
      readinessProbe:
        httpGet: {path: /ready, port: http, scheme: HTTP}
        periodSeconds: 10
      resources:
        requests: {cpu: 500m, memory: 512Mi}
        limits: {memory: 512Mi}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts: [{name: kube-api-access-7x2kq, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes:
    - name: kube-api-access-7x2kq
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3607}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
status:
  phase: Running
  qosClass: Burstable
  observedGeneration: 1
  startTime: "2025-12-31T23:00:00Z"
  hostIP: 192.0.2.10
  hostIPs: [{ip: 192.0.2.10}]
  podIP: 10.2.0.17
  podIPs: [{ip: 10.2.0.17}]
  conditions:
    - {type: PodReadyToStartContainers, status: "True", observedGeneration: 1, lastTransitionTime: "2025-12-31T23:00:02Z"}
    - {type: Initialized, status: "True", observedGeneration: 1, lastTransitionTime: "2025-12-31T23:00:00Z"}
    - {type: Ready, status: "True", observedGeneration: 1, lastTransitionTime: "2025-12-31T23:00:12Z"}
    - {type: ContainersReady, status: "True", observedGeneration: 1, lastTransitionTime: "2025-12-31T23:00:12Z"}
    - {type: PodScheduled, status: "True", observedGeneration: 1, lastTransitionTime: "2025-12-31T23:00:00Z"}
  containerStatuses:
    - name: app
      ready: true
      started: true
      restartCount: 0
      image: registry.example.com/shop/web:1.24.3
      imageID: registry.example.com/shop/web@sha256:0000000000000000000000000000000000000000000000000000000000000000
      containerID: containerd://0000000000000000000000000000000000000000000000000000000000000000
      state: {running: {startedAt: "2025-12-31T23:00:02Z"}}
      allocatedResources: {cpu: 500m, memory: 512Mi}
      resources:
        requests: {cpu: 500m, memory: 512Mi}
        limits: {memory: 512Mi}
