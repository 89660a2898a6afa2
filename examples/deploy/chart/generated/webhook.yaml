apiVersion: v1
kind: Service
metadata:
  name: trimtab-sizing
spec:
  selector:
    app.kubernetes.io/name: trimtab-intent-controller
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
# The controller fills in each caBundle. Leave them out here, so that applying this again keeps them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: trimtab-sizing
webhooks:
  - name: pods.sizing.trimtab.dev
    clientConfig:
      service: {name: trimtab-sizing, namespace: default} # the kustomization sets the namespace
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
    matchConditions:
      - name: may-be-a-replica
        expression: has(object.metadata.ownerReferences) && !object.metadata.ownerReferences.exists(o, o.kind in ['DaemonSet', 'Job', 'Node'])
    failurePolicy: Ignore # while it is down, pods start at their template's size
    timeoutSeconds: 2
    reinvocationPolicy: IfNeeded # so that it sees the sidecars that other webhooks inject
    sideEffects: None
    admissionReviewVersions: [v1]
  # The controller sends the dry run of a ConfigMap through here, to learn whether the API server can reach it.
  - name: probe.sizing.trimtab.dev
    clientConfig:
      service: {name: trimtab-sizing, namespace: default}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], scope: Namespaced}
    objectSelector:
      matchLabels:
        trimtab.dev/webhook-probe: trimtab-sizing # the name of this configuration
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    admissionReviewVersions: [v1]
