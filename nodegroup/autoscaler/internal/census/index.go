package census

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// Sample is what changes about a class, as it stood at one time. The zero value is of no class.
type Sample struct {
	Class *Class
	// Pod is one of its pods.
	Pod      *corev1.Pod
	Admitted fit.Resources
}

// Sample returns the class as it is now.
func (c *Class) Sample() Sample { return Sample{c, c.Cohorts[0].Pods[0], c.Admitted} }

// Index finds the classes that a census had at one time. It may be read while the census changes,
// as may each class's Traits, Labels and Slot, and each cohort's Class, Stage and Node.
type Index struct {
	byLabel labelIndex
	samples []Sample // by Slot
}

// Index returns the classes as they are now.
func (c *Census) Index() Index {
	if c.indexed == nil {
		c.indexed = make(labelIndex, len(c.byLabel))
		for key, classes := range c.byLabel {
			c.indexed[key] = slices.Clone(classes)
		}
	}
	index := Index{c.indexed, make([]Sample, c.slots)}
	for _, class := range c.classes {
		index.samples[class.Slot] = class.Sample()
	}
	return index
}

// Select yields the classes that a selector picks, oldest first.
func (x Index) Select(selector Selector) iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for class := range x.byLabel.pick(selector) {
			if !yield(x.samples[class.Slot]) {
				return
			}
		}
	}
}
