// Package webhook gives new pods the sizes that their intents have chosen. It never refuses a pod.
//
// Admitter changes a pod. Server puts it behind HTTPS, and keeps the API server's trust in it.
package webhook

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
)

// ownerWait is the longest wait for a pod's owner to reach the cache. It is well within the webhook's timeout.
const ownerWait = 500 * time.Millisecond

// Admitter sizes pods from the caches alone, so every replica can do it, leader or not.
type Admitter struct {
	Caches *cluster.Caches
	Policy spec.Policy
}

// Ready says why no pod can be sized, or returns nil.
func (a Admitter) Ready() error {
	switch {
	case !a.Caches.Synced():
		return newpods.ErrStarting
	case !a.Caches.KnowsPolicies():
		return errors.New("it cannot list LimitRanges and ResourceQuotas, so it cannot tell which sizes would be refused")
	}
	return nil
}

// Admit gives a new pod its size, and reports whether the pod is one of a sized intent. It replaces the
// fields that it changes, and modifies none. It may be called again for a pod that others have changed since.
func (a Admitter) Admit(pod *corev1.Pod) bool {
	sizes, ok := a.sizesOf(pod)
	if !ok || a.Ready() != nil {
		return false
	}
	asked := admission.WithoutWebhook(pod)
	sized := sizes.Apply(asked, a.Caches.LimitRanges(pod.Namespace))
	if newpods.ExceedsQuota(asked, sized, a.Caches.Quotas(pod.Namespace)) {
		sized = asked
	}
	annotations := map[string]string{}
	maps.Copy(annotations, pod.Annotations)
	annotations[admission.SizedAnnotation] = admission.SizedNote(asked, sized)
	pod.Annotations, pod.Spec = annotations, *sized
	return true
}

func (a Admitter) sizesOf(pod *corev1.Pod) (newpods.Sizes, bool) {
	for _, owner := range a.Caches.WorkloadsOf(pod) {
		for _, name := range a.Caches.ServedFor(owner) {
			object, ok := a.Caches.Intent(name)
			if !ok || object.Spec.Sizing == nil {
				continue
			}
			parsed, err := spec.Parse(object, a.Policy)
			if err != nil {
				continue
			}
			if sizes, ok := newpods.Of(parsed, new(status.Load(object).Current), a.Policy); ok {
				return sizes, true
			}
		}
	}
	return newpods.Sizes{}, false
}

// awaitOwner waits a little for a ReplicaSet that is not in the cache. The first pod of a rollout can arrive
// before its ReplicaSet does, and only that says whose pod it is. Pods of other namespaces are not held up.
func (a Admitter) awaitOwner(ctx context.Context, pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return
	}
	cached := func(context.Context) (bool, error) { return a.Caches.HasReplicaSet(pod.Namespace, owner.Name), nil }
	if known, _ := cached(ctx); !known && a.Caches.SizesIn(pod.Namespace) {
		// If it does not come, the pod is left alone.
		_ = wait.PollUntilContextTimeout(ctx, ownerWait/50, ownerWait, false, cached)
	}
}
