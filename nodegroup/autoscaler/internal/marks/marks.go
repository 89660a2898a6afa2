// Package marks reads and writes the taints, annotations and label that the autoscaler keeps on nodes.
package marks

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// What the autoscaler reads and writes on nodes.
const (
	// DrainTaint has the cluster-autoscaler's key, which load balancer controllers know.
	DrainTaint = "ToBeDeletedByClusterAutoscaler"
	// DrainAnnotation holds a Drain as JSON.
	DrainAnnotation = "trimtab.dev/drain"
	// SteeringTaint asks the scheduler to prefer other nodes while pods are being moved.
	SteeringTaint = "trimtab.dev/steering"
	// CandidateTaint is a similar request that the cluster-autoscaler may have left behind.
	CandidateTaint = "DeletionCandidateOfClusterAutoscaler"
	// KeepAnnotation forbids a node's removal.
	KeepAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// exclusionValue tells the autoscaler's label corev1.LabelNodeExcludeBalancers from anyone else's. Any value excludes the node.
	exclusionValue = "trimtab"

	// DrainVersion is the version of Drain that this release writes.
	DrainVersion = 1
)

// Cause is why a node is removed.
type Cause string

// The causes.
const (
	CauseUnneeded Cause = "unneeded"
	CauseReleased Cause = "released"
	CauseUnready  Cause = "unready"
	CauseFailed   Cause = "unusable"
	CauseReplaced Cause = "replaced"
)

// Voluntary reports whether the node works, and goes only to save money.
func (c Cause) Voluntary() bool { return c != CauseUnready && c != CauseFailed }

// Drain is the record on a node from which any leader can carry on with its removal.
type Drain struct {
	Version int       `json:"version"`
	Cause   Cause     `json:"cause"`
	Started time.Time `json:"started"`
	// Deadline is when the drain is given up.
	Deadline time.Time `json:"deadline"`
	// Empty is true if there was no pod to evict.
	Empty bool `json:"empty,omitempty"`
	// Excluded is when the node was taken out of load balancers, or zero if it is yet to be.
	Excluded time.Time `json:"excluded,omitzero"`
}

// Mark taints a node, takes it out of load balancers if the drain has come so far, and records the drain on it.
func (d Drain) Mark(node *corev1.Node) error {
	record, err := json.Marshal(d)
	if err != nil {
		return err
	}
	Unmark(node)
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	node.Annotations[DrainAnnotation] = string(record)
	node.Spec.Taints = append(node.Spec.Taints, d.taint())
	if !d.Excluded.IsZero() && !IsExcluded(node) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, exclusionValue)
	}
	return nil
}

// IsExcluded reports whether anyone has taken a node out of load balancers.
func IsExcluded(node *corev1.Node) bool {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	return excluded
}

func excludedByDrain(node *corev1.Node) bool {
	return node.Labels[corev1.LabelNodeExcludeBalancers] == exclusionValue
}

// HasOwnMarks reports whether a node has a part of a drain that no other autoscaler would have left.
func HasOwnMarks(node *corev1.Node) bool {
	_, recorded := node.Annotations[DrainAnnotation]
	return recorded || excludedByDrain(node)
}

func (d Drain) taint() corev1.Taint {
	return corev1.Taint{Key: DrainTaint, Value: strconv.FormatInt(d.Started.Unix(), 10), Effect: corev1.TaintEffectNoSchedule}
}

// WaitsFor reports whether a pod on a draining node forbids the node's deletion.
func (d Drain) WaitsFor(pod *corev1.Pod, nodeReady bool, now time.Time) bool {
	// A dead kubelet never confirms that a pod has stopped.
	unconfirmed := pod.DeletionTimestamp != nil && !nodeReady && !pod.DeletionTimestamp.After(now)
	return !census.IsDaemon(pod) && !census.IsFinished(pod) && !unconfirmed && !census.IsStuck(pod, now) && !d.Returned(pod)
}

// Returned reports whether a pod came to the node in spite of the drain's taint. The
// scheduler favours an empty node, so evicting such a pod only brings back another.
func (d Drain) Returned(pod *corev1.Pod) bool {
	return pod.CreationTimestamp.Compare(d.Started) >= 0 && ToleratesDrain(pod)
}

// ToleratesDrain reports whether DrainTaint fails to keep a pod off a node.
func ToleratesDrain(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == DrainTaint) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// Unmark takes a drain's taint, label and record off a node. A taint alone is the
// cluster-autoscaler's, which cordons the node as well.
func Unmark(node *corev1.Node) {
	if !HasOwnMarks(node) && HasTaint(node, DrainTaint) {
		node.Spec.Unschedulable = false
		removeTaint(node, corev1.TaintNodeUnschedulable)
	}
	if excludedByDrain(node) {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
	delete(node.Annotations, DrainAnnotation)
	removeTaint(node, DrainTaint)
}

// Steer adds or lifts SteeringTaint.
type Steer struct {
	Node  *corev1.Node
	Avoid bool
}

// Mark adds or lifts the steering taint.
func (s Steer) Mark(node *corev1.Node) {
	removeTaint(node, SteeringTaint)
	removeTaint(node, CandidateTaint)
	if s.Avoid {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: SteeringTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
}

// Marking is what a node's taint and annotation say together.
type Marking uint8

// The markings.
const (
	Unmarked Marking = iota
	// Marked nodes have the taint and a record.
	Marked
	// HalfMarked nodes have only some of a drain's marks: the cluster-autoscaler left its taint, or an operator lifted ours.
	HalfMarked
	// MarkedByNewer nodes have a record that this version must leave alone.
	MarkedByNewer
)

// ReadDrain returns the drain recorded on a node.
func ReadDrain(node *corev1.Node) (Drain, Marking) {
	record := node.Annotations[DrainAnnotation]
	tainted := HasTaint(node, DrainTaint)
	if !tainted && !HasOwnMarks(node) {
		return Drain{}, Unmarked
	}
	var drain Drain
	err := json.Unmarshal([]byte(record), &drain)
	switch {
	case VersionOf([]byte(record)) > DrainVersion:
		return Drain{}, MarkedByNewer
	case err != nil || drain.Version != DrainVersion || !tainted:
		return Drain{}, HalfMarked
	}
	return drain, Marked
}

// VersionOf reads only the version of a record, whose other fields may have changed type.
func VersionOf(record []byte) int {
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(record, &header) != nil {
		return 0
	}
	return header.Version
}

// HasTaint reports whether a node has a taint with the key.
func HasTaint(node *corev1.Node, key string) bool {
	for i := range node.Spec.Taints {
		if node.Spec.Taints[i].Key == key {
			return true
		}
	}
	return false
}

func removeTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// IsKept reports whether an operator has forbidden a node's removal.
func IsKept(node *corev1.Node) bool { return node.Annotations[KeepAnnotation] == "true" }
