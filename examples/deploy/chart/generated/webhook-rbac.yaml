apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-sizing
rules:
  # Each replica adds its certificate to this one configuration. Its key stays in memory, so there is no Secret.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [trimtab-sizing], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-sizing
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trimtab-sizing}
subjects:
  - {kind: ServiceAccount, name: trimtab-intent-controller}
