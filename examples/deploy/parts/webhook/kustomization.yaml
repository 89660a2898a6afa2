# Has the intent controller serve the webhook that sizes new pods. It needs no certificate from you.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [webhook.yaml, rbac.yaml]
patches:
  - target: {kind: Deployment, name: trimtab-intent-controller}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --webhook-address=:9443
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: webhook, containerPort: 9443}
      - op: replace
        path: /spec/template/spec/containers/0/readinessProbe/httpGet
        value: {path: /readyz, port: webhook, scheme: HTTPS} # it gets no reviews until its caches are filled
      - op: add
        path: /spec/template/spec/containers/0/lifecycle
        value: {preStop: {sleep: {seconds: 5}}} # it serves until the Service has dropped it
