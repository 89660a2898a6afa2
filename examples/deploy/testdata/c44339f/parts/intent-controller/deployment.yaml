apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-intent-controller
spec:
  replicas: 2 # one leads, and the other takes over
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab-intent-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab-intent-controller
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8085"
    spec:
      serviceAccountName: trimtab-intent-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: trimtab-intent-controller
      containers:
        - name: trimtab
          image: trimtab
          command: [/intent-controller]
          args:
            - --v=1
            - --namespace=$(NAMESPACE)
            - --prometheus=http://prometheus.monitoring:9090 # change to yours
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: GOMEMLIMIT, value: 900MiB} # keep it a tenth below the memory limit
          ports:
            - {name: http, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
