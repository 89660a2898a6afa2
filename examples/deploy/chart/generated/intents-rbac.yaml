apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab-intent-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-intents
rules:
  # What it watches.
  - {apiGroups: [ido.intel.com], resources: [intents, kpiprofiles], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # The pause switch, which is an annotation on kube-system. Without this it runs, but cannot be paused.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # What admission will allow, and why a StatefulSet's pods are refused. It works without these, but learns only from refusals.
  - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # The names under which gateways count a workload's requests. Without these they are taken to be the workload's own.
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes, grpcroutes], verbs: [list]}
  - {apiGroups: [traefik.io], resources: [ingressroutes], verbs: [list]}
  # Other scalers of the same workload.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  # The pods' CPU use, for builtin:cpu.
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  # What it reports. Where a CRD has no room for its status, it annotates the intent.
  - {apiGroups: [ido.intel.com], resources: [intents/status, kpiprofiles/status], verbs: [update]}
  - {apiGroups: [ido.intel.com], resources: [intents], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # Replicas and CPU. It cannot write a pod template.
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get, update]}
  # Add a rule like this for each other kind that intents target:
  # - {apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [get, update]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  # Removing a chosen pod: a dry-run eviction, and its deletion cost.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-intents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trimtab-intents}
subjects:
  - {kind: ServiceAccount, name: trimtab-intent-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-intents
rules:
  # What the planner has learned, in one ConfigMap for each intent.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
  # RBAC cannot limit a create by name. With --watch-namespace or --selector, add that instance's Lease.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [trimtab-intent-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-intents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-intents}
subjects:
  - {kind: ServiceAccount, name: trimtab-intent-controller}
