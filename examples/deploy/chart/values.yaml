# No image is published. docs/deploying.md says how to build one.
image:
  repository: registry.example.com/trimtab
  tag: latest
  pullPolicy: "" # Kubernetes' default for the tag
imagePullSecrets: [] # such as [{name: registry}]

# Measure, plan and log, but write nothing. It runs one replica with no webhook.
dryRun: false
replicas: 2 # one leads, and the other takes over
logLevel: 1
extraArgs: [] # such as [--max-hourly-cost=2]
extraEnv: []

# The text of the cloud-config, without the token: --set-file cloudConfig=FILE
# With it, Trimtab manages nodes too. Without it, the intent controller runs alone.
cloudConfig: ""
linode:
  existingSecret: "" # a Secret in the release's namespace
  tokenKey: token

prometheus:
  url: "" # such as http://prometheus-operated.monitoring:9090
  tenant: "" # for the header X-Scope-OrgID
  username: "" # for basic auth
  # A Secret in the release's namespace, and those of its keys that Trimtab is to use.
  existingSecret: ""
  tokenKey: ""
  passwordKey: ""
  caKey: ""

# The webhook that gives new pods their chosen size.
webhook:
  enabled: false
  url: "" # where the API server is to call it, if it cannot use the Service

rbac:
  # Rules to add to the ClusterRole trimtab-intents, such as one for each custom kind that intents target:
  # - {apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [get, update]}
  extraRules: []

crds:
  install: true # They are upgraded with the chart, and stay after an uninstall.

monitoring:
  # The labels by which your Prometheus selects ServiceMonitors and PrometheusRules.
  # kube-prometheus-stack wants the name of its own release, as in {release: kube-prometheus-stack}.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 30s
  prometheusRule:
    enabled: false
  dashboard:
    enabled: false
    namespace: "" # the release's
    labels: {grafana_dashboard: "1"} # by which Grafana's sidecar finds it

# GOMEMLIMIT follows the memory limit.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
