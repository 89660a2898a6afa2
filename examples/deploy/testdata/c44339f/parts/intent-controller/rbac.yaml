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
  # Other scalers of the same workload.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  # What it reports. Where a CRD has no room for its status, it annotates the intent.
  - {apiGroups: [ido.intel.com], resources: [intents/status, kpiprofiles/status], verbs: [update]}
  - {apiGroups: [ido.intel.com], resources: [intents], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # Replicas and CPU. It cannot write a pod template.
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get, update]}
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
