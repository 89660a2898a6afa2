package census

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// Workload identifies the pods that are replicas of each other. It is the zero value for a pod with no controller.
type Workload struct{ namespace, kind, name string }

// Workload is the class's controller or, for a ReplicaSet of a Deployment, that Deployment.
func (c *Class) Workload() Workload {
	if c.Controller == "" {
		return Workload{}
	}
	if hash := c.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" && c.controllerKind == "ReplicaSet" {
		if name, named := strings.CutSuffix(c.controllerName, hash); named {
			return Workload{c.Namespace, "Deployment", strings.TrimSuffix(name, "-")}
		}
	}
	return Workload{c.Namespace, c.controllerKind, c.controllerName}
}

// ByWorkload indexes the classes that have a controller. Each list is in no fixed order.
func (c *Census) ByWorkload() map[Workload][]*Class {
	index := make(map[Workload][]*Class, len(c.byController))
	for _, classes := range c.byController {
		workload := classes[0].Workload()
		index[workload] = append(index[workload], classes...)
	}
	return index
}
