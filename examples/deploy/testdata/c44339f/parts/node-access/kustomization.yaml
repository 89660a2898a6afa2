# Gives a kustomization's one Deployment the cloud-config and the node autoscaler's permissions.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml]
secretGenerator:
  - name: trimtab-cloud-config
    files: [cloud-config]
replacements:
  - source: {kind: ServiceAccount, fieldPath: metadata.name}
    targets:
      - select: {kind: ClusterRoleBinding, name: trimtab-nodes}
        fieldPaths: [subjects.0.name]
      - select: {kind: RoleBinding, name: trimtab-nodes}
        fieldPaths: [subjects.0.name]
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/priorityClassName
        value: system-cluster-critical # it must run when the cluster is full
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --cloud-config=/etc/trimtab/cloud-config
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: cloud-config, mountPath: /etc/trimtab, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: cloud-config, secret: {secretName: trimtab-cloud-config}}]
