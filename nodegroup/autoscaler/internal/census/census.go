// Package census keeps a cluster's pods grouped, so that a scan of the node
// autoscaler works on a few counts and touches only the pods that have changed.
package census

import (
	"cmp"
	"hash/fnv"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// Census is a set of pods. The order of everything that it returns follows from
// the order of calls alone. Its slices are shared, and valid until the next change.
// It is not safe for concurrent use.
type Census struct {
	shapes       *fit.Shapes
	pods         map[types.NamespacedName]entry
	classes      map[Traits]*Class
	byNode       map[string][]*Cohort
	byLabel      labelIndex
	byController map[types.UID][]*Class
	waiting      []*Cohort
	serial       uint64
	slots        int
	freeSlots    []int
	// indexed is a copy of byLabel that is never changed, or nil if there is no current one.
	indexed labelIndex
}

type entry struct {
	cohort *Cohort
	index  int
}

// Class is the pods that the autoscaler has no reason to tell apart.
type Class struct {
	Traits
	Namespace string
	Labels    map[string]string
	// Admitted is what pods of the class's revision requested before any resize, or zero if no such pod has been seen.
	Admitted fit.Resources
	// Cohorts are in no meaningful order.
	Cohorts []*Cohort
	// Slot is below Census.Slots and no other class has it, so a caller can keep notes in a slice.
	Slot                           int
	serial                         uint64
	controllerKind, controllerName string
}

// Stage is how far a pod has got with the scheduler.
type Stage uint8

// The stages.
const (
	// Bound pods have a node.
	Bound Stage = iota
	// Untried pods have had no verdict from the scheduler yet.
	Untried
	// Unschedulable pods fit on no node, says the scheduler.
	Unschedulable
	// Nominated pods wait for the pods that they preempted to leave a node.
	Nominated
)

// Cohort is the pods of one class at one stage on one node. It is never empty.
type Cohort struct {
	Class *Class
	Stage Stage
	// Node is empty unless the pods are bound or nominated.
	Node   string
	Pods   []*corev1.Pod
	index  int // in Class.Cohorts
	serial uint64
}

// Of returns the census of some pods, whose order makes no difference.
func Of(shapes *fit.Shapes, pods []*corev1.Pod) *Census {
	c := &Census{
		shapes:       shapes,
		pods:         make(map[types.NamespacedName]entry, len(pods)),
		classes:      map[Traits]*Class{},
		byNode:       map[string][]*Cohort{},
		byLabel:      labelIndex{},
		byController: map[types.UID][]*Class{},
	}
	// Any fixed order will do. Sorting by name would read each pod from memory many times over.
	type keyed struct {
		hash uint64
		pod  *corev1.Pod
	}
	order := make([]keyed, len(pods))
	for i, pod := range pods {
		hash := fnv.New64a()
		hash.Write([]byte(pod.Name))
		order[i] = keyed{hash.Sum64(), pod}
	}
	slices.SortFunc(order, func(a, b keyed) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	for _, k := range order {
		c.Put(k.pod)
	}
	return c
}

// On returns the pods bound to a node.
func (c *Census) On(node string) []*Cohort { return c.byNode[node] }

// Waiting returns the pods that have no node, oldest cohort first.
func (c *Census) Waiting() []*Cohort { return c.waiting }

// Controlled returns the classes of a controller's pods, oldest first.
func (c *Census) Controlled(controller types.UID) []*Class { return c.byController[controller] }

// Slots is above every class's Slot.
func (c *Census) Slots() int { return c.slots }

// Put adds or replaces a pod, which must not be modified afterwards.
func (c *Census) Put(pod *corev1.Pod) {
	name := nameOf(pod)
	stage, node, counts := stageOf(pod)
	if !counts {
		c.Delete(name)
		return
	}
	class := c.class(pod)
	if pod.Generation <= 1 { // A resize raises the generation.
		c.noteAdmitted(class)
	}
	cohort := c.cohort(class, stage, node)
	old, known := c.pods[name]
	if known && old.cohort == cohort {
		cohort.Pods[old.index] = pod
		return
	}
	// Joining before leaving keeps a class's identity while its only pod moves on.
	cohort.Pods = append(cohort.Pods, pod)
	if known {
		c.leave(old)
	}
	c.pods[name] = entry{cohort, len(cohort.Pods) - 1}
}

// Delete removes a pod, if it is there.
func (c *Census) Delete(name types.NamespacedName) {
	if old, known := c.pods[name]; known {
		c.leave(old)
		delete(c.pods, name)
	}
}

func nameOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

func (c *Census) class(pod *corev1.Pod) *Class {
	traits := traitsOf(pod, c.shapes.Of(pod))
	if class := c.classes[traits]; class != nil {
		return class
	}
	c.serial++
	class := &Class{Traits: traits, Namespace: pod.Namespace, Labels: pod.Labels, serial: c.serial, Slot: c.slots}
	if last := len(c.freeSlots) - 1; last >= 0 {
		class.Slot, c.freeSlots = c.freeSlots[last], c.freeSlots[:last]
	} else {
		c.slots++
	}
	c.classes[traits], c.indexed = class, nil
	for key := range class.labelKeys {
		c.byLabel[key] = append(c.byLabel[key], class)
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		class.controllerKind, class.controllerName = controller.Kind, controller.Name
	}
	if uid := traits.Controller; uid != "" {
		for _, sibling := range slices.Backward(c.byController[uid]) {
			if sibling.revision() == class.revision() {
				class.Admitted = sibling.Admitted
				break
			}
		}
		c.byController[uid] = append(c.byController[uid], class)
	}
	return class
}

// revision tells apart a StatefulSet's revisions. Those of a Deployment have different controllers.
func (c *Class) revision() string { return c.Labels[appsv1.ControllerRevisionHashLabelKey] }

// noteAdmitted records that a class has a pod which has not been resized.
func (c *Census) noteAdmitted(class *Class) {
	if class.Admitted == class.Shape.Requests() {
		return
	}
	class.Admitted = class.Shape.Requests()
	for _, sibling := range c.byController[class.Controller] {
		if sibling.Admitted == (fit.Resources{}) && sibling.revision() == class.revision() {
			sibling.Admitted = class.Admitted
		}
	}
}

func (c *Census) cohort(class *Class, stage Stage, node string) *Cohort {
	// A class may have thousands of bound cohorts, and thousands of classes may wait.
	among := c.byNode[node]
	if stage != Bound {
		if among = class.Cohorts; len(c.waiting) < len(among) {
			among = c.waiting
		}
	}
	for _, cohort := range among {
		if cohort.Class == class && cohort.Stage == stage && cohort.Node == node {
			return cohort
		}
	}
	c.serial++
	cohort := &Cohort{Class: class, Stage: stage, Node: node, index: len(class.Cohorts), serial: c.serial}
	class.Cohorts = append(class.Cohorts, cohort)
	if stage == Bound {
		c.byNode[node] = append(c.byNode[node], cohort)
	} else {
		c.waiting = append(c.waiting, cohort)
	}
	return cohort
}

func (c *Census) leave(e entry) {
	cohort := e.cohort
	if cohort.Pods = swapOut(cohort.Pods, e.index); e.index < len(cohort.Pods) {
		c.pods[nameOf(cohort.Pods[e.index])] = e
	}
	if len(cohort.Pods) > 0 {
		return
	}
	if cohort.Stage == Bound {
		unlist(c.byNode, cohort.Node, cohort)
	} else {
		c.waiting = without(c.waiting, cohort)
	}
	class := cohort.Class
	if class.Cohorts = swapOut(class.Cohorts, cohort.index); cohort.index < len(class.Cohorts) {
		class.Cohorts[cohort.index].index = cohort.index
	}
	if len(class.Cohorts) > 0 {
		return
	}
	delete(c.classes, class.Traits)
	c.indexed = nil
	c.freeSlots = append(c.freeSlots, class.Slot)
	for key := range class.labelKeys {
		unlist(c.byLabel, key, class)
	}
	unlist(c.byController, class.Controller, class)
}

// swapOut removes an element by moving the last into its place.
func swapOut[T any](list []*T, i int) []*T {
	last := len(list) - 1
	list[i], list[last] = list[last], nil
	return list[:last]
}

// numbered is what lists keep in order of creation.
type numbered interface{ number() uint64 }

func (c *Class) number() uint64  { return c.serial }
func (c *Cohort) number() uint64 { return c.serial }

func without[T numbered](list []T, item T) []T {
	i, found := slices.BinarySearchFunc(list, item.number(), func(t T, n uint64) int { return cmp.Compare(t.number(), n) })
	if !found {
		return list
	}
	return slices.Delete(list, i, i+1)
}

func unlist[K comparable, T numbered](lists map[K][]T, key K, item T) {
	if list := without(lists[key], item); len(list) > 0 {
		lists[key] = list
	} else {
		delete(lists, key)
	}
}
