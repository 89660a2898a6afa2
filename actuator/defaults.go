package actuator

import (
	"errors"

	"k8s.io/client-go/kubernetes"
)

// The names of the actuators that change a workload, for Action.Actuator.
const (
	ReplicasName   = "replicas"
	PodRemovalName = "pod-removal"
	CPUName        = "cpu"
)

// ErrStale means that the workload has changed since it was measured, in a way
// that makes the action unsafe. Nothing was done.
var ErrStale = errors.New("the workload has changed since it was measured")

// Defaults returns the actuators that work on any cluster: replicas, pod removal and CPU.
func Defaults(client kubernetes.Interface) []Actuator {
	return []Actuator{NewReplicas(client), NewPodRemoval(client), NewCPU(client)}
}
