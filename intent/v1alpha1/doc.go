// Package v1alpha1 holds the Intent and KPIProfile custom resources, and a typed client for them.
//
// The group is that of Intel's Intent Driven Orchestration (IDO), and the schemas
// are a superset of its own, so manifests written for IDO apply unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=ido.intel.com
package v1alpha1

//go:generate sh -c "go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd:allowDangerousTypes=true paths=. output:crd:stdout >../../examples/deploy/crds.yaml"
//go:generate cp ../../examples/deploy/crds.yaml ../../examples/deploy/chart/generated/crds.yaml
