package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// Replicas counts the pods of one workload.
type Replicas struct {
	// Active pods are not being deleted. Terminating ones are, and are not stuck.
	Active, Terminating int
	// Serving pods are active and ready, on ready nodes. Staying are those of them whose node is not being drained.
	Serving, Staying int
}

// ReplicasOf counts the pods of a class's workload, once in a scan. It is zero for pods with no controller.
func (v *View) ReplicasOf(class *census.Class) Replicas {
	if v.workloads == nil {
		v.workloads, v.replicas = v.Pods.ByWorkload(), make([]*Replicas, v.Pods.Slots())
	}
	if v.replicas[class.Slot] == nil {
		count := &Replicas{}
		v.replicas[class.Slot] = count
		for _, sibling := range v.workloads[class.Workload()] {
			v.replicas[sibling.Slot] = count
			for _, cohort := range sibling.Cohorts {
				v.countReplicas(count, cohort)
			}
		}
	}
	return *v.replicas[class.Slot]
}

func (v *View) countReplicas(count *Replicas, cohort *census.Cohort) {
	n := v.byName[cohort.Node]
	for _, pod := range cohort.Pods {
		switch {
		case !cohort.Class.Leaving:
			count.Active++
		case !census.IsStuck(pod, v.Now):
			count.Terminating++
		}
		if n != nil && n.Serves(pod) && (n.State != Draining || !v.WasEvicted(pod)) {
			if count.Serving++; n.State != Draining {
				count.Staying++
			}
		}
	}
}

// servesTwice reports whether two of a class's pods are serving. It saves reading every pod of every healthy workload at each scan.
func (v *View) servesTwice(class *census.Class) bool {
	serving := 0
	for _, cohort := range class.Cohorts {
		n := v.byName[cohort.Node]
		for i := 0; n != nil && i < len(cohort.Pods); i++ {
			if n.Serves(cohort.Pods[i]) {
				if serving++; serving == 2 {
					return true
				}
			}
		}
	}
	return false
}

// Serves reports whether one of the node's pods is taking requests.
func (n *Node) Serves(pod *corev1.Pod) bool {
	return n.Ready && pod.DeletionTimestamp == nil && census.IsReady(pod)
}

// KeepsServing reports whether drains must leave one of the replicas of a class's workload serving, if it has several.
func (v *View) KeepsServing(class *census.Class) bool {
	return class.Controller != "" && !class.Job && !v.Expendable(class)
}
