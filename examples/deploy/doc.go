// Package deploy holds the Helm chart, the kustomize manifests, and their tests. See docs/deploying.md.
package deploy

// A chart can read only its own files, so it gets copies of the manifests that it shares with kustomize.
// The copy of the CRDs is made where they are generated, in intent/v1alpha1.
//go:generate cp parts/intent-controller/rbac.yaml chart/generated/intents-rbac.yaml
//go:generate cp parts/node-access/rbac.yaml chart/generated/nodes-rbac.yaml
//go:generate cp parts/webhook/rbac.yaml chart/generated/webhook-rbac.yaml
//go:generate cp parts/webhook/webhook.yaml chart/generated/webhook.yaml
