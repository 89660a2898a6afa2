package cluster

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Scalers returns all that targets a workload or the objects that make its pods, and the
// intents that target a custom kind above it. It leaves out an HPA that the intent can work beside.
func (c *Caches) Scalers(w workload.Workload, ours *spec.Spec) mode.Scalers {
	verticals := c.verticals.get()
	scalers := mode.Scalers{VerticalsWatched: verticals != nil}
	targets := []intent.Workload{w.Workload}
	if w.Ownership != nil {
		targets = append(targets, w.Ownership.Through...)
	}
	for i, target := range targets {
		key := target.String()
		opposed := slices.DeleteFunc(indexed[*autoscalingv2.HorizontalPodAutoscaler](c.horizontals, byWorkload, key),
			func(each *autoscalingv2.HorizontalPodAutoscaler) bool { return !mode.Opposes(each, ours) })
		scalers.Horizontal = cmp.Or(scalers.Horizontal, firstScaler(opposed, target))
		if verticals != nil {
			scalers.Vertical = cmp.Or(scalers.Vertical, firstScaler(indexed[*unstructured.Unstructured](verticals, byWorkload, key), target))
		}
		// An intent never acts on a ReplicaSet that has an owner.
		if i == 0 || target.Kind != intent.ReplicaSet {
			scalers.Intents = append(scalers.Intents, indexed[*v1alpha1.Intent](c.intents, byWorkload, key)...)
		}
	}
	for _, owner := range c.WorkloadsOf(w.Object) {
		if owner.Custom() {
			scalers.Intents = append(scalers.Intents, indexed[*v1alpha1.Intent](c.intents, byWorkload, owner.String())...)
		}
	}
	return scalers
}

func firstScaler[T metav1.Object](objects []T, target intent.Workload) mode.Scaler {
	if len(objects) == 0 {
		return mode.Scaler{}
	}
	return mode.Scaler{Name: slices.MinFunc(objects, byName).GetName(), Target: target}
}
