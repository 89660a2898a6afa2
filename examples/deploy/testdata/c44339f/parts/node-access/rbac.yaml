apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-nodes
rules:
  # What decides where a pod fits, and whether it may move.
  - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattachments], verbs: [list, watch]}
  # Draining. It deletes neither pods nor nodes: LKE removes a node with its pool.
  - {apiGroups: [""], resources: [nodes], verbs: [get, update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trimtab-nodes}
subjects:
  - {kind: ServiceAccount, name: set-by-kustomization, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-nodes
rules:
  # Its status and the reservations.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-nodes}
subjects:
  - {kind: ServiceAccount, name: set-by-kustomization, namespace: kube-system}
