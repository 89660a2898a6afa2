package controller

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
)

// failedCreate is the reason with which workload controllers report a pod that they cannot create.
const failedCreate = "FailedCreate"

// followAdmission updates the admitted template, and reports whether it has changed.
func (c *Controller) followAdmission(t *tracked, w workload, container string, pods []*corev1.Pod, now time.Time) bool {
	revision := t.target.revision.of(w)
	if revision != t.target.release.revision {
		if t.target.release.revision != "" {
			t.target.release.since, t.target.resizes = now, admission.Resizes{}
		}
		t.target.release.revision, t.target.release.set = revision, ""
	}
	evidence := admission.Evidence{
		Template: w.template, Revision: revision, Container: container, Pod: admission.Example(pods, c.isCurrent(&t.target.release, w)),
		LimitRanges: inNamespace[*corev1.LimitRange](&c.caches.limitRanges, w.Namespace),
	}
	if chosen := t.status.current.CPU; chosen != nil && chosen.Container == container && chosen.Admitted != nil && chosen.Workload == w.String() {
		evidence.StoredRequest = max(milliCPU(chosen.Admitted, 0), 0)
	}
	return t.target.admitted.Update(evidence)
}

// release is what is known of the pods of a workload's present template.
type release struct {
	revision string
	// since is when the template was seen to change, or zero.
	since time.Time
	// set is the Deployment's ReplicaSet for the template, once it is known.
	set types.UID
}

// isCurrent returns a test for pods that were made from the workload's present template.
func (c *Controller) isCurrent(r *release, w workload) func(*corev1.Pod) bool {
	switch object := w.object.(type) {
	case *appsv1.Deployment:
		if r.set == "" {
			for _, set := range c.caches.replicaSetsOf(w) {
				if sameTemplate(&set.Spec.Template, w.template) {
					r.set = set.UID
				}
			}
		}
		return func(pod *corev1.Pod) bool { return metav1.GetControllerOfNoCopy(pod).UID == r.set }
	case *appsv1.StatefulSet:
		return func(pod *corev1.Pod) bool {
			return object.Status.ObservedGeneration >= object.Generation && pod.Labels[appsv1.StatefulSetRevisionLabel] == object.Status.UpdateRevision
		}
	}
	// A ReplicaSet neither labels its pods by template nor replaces them.
	return func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(r.since) }
}

func sameTemplate(ofSet, ofDeployment *corev1.PodTemplateSpec) bool {
	labels := maps.Clone(ofSet.Labels)
	delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return maps.Equal(labels, ofDeployment.Labels) && maps.Equal(ofSet.Annotations, ofDeployment.Annotations) &&
		equality.Semantic.DeepEqual(&ofSet.Spec, &ofDeployment.Spec)
}

// createFailure says why the workload's controller cannot create the pods that it lacks, or returns "".
func (c *Controller) createFailure(ctx context.Context, t *tracked, e *evaluation, live, ready, terminating int32) (failure string) {
	lacking := live < e.specReplicas
	if set, isStateful := e.workload.object.(*appsv1.StatefulSet); isStateful {
		due := lacking && terminating == 0 && (ready == live || set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement)
		return c.stallOf(ctx, &t.target.stall, set, due, live, e.now)
	}
	if !lacking {
		return ""
	}
	sets := c.caches.replicaSetsOf(e.workload)
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(a.Name, b.Name) })
	for _, set := range sets {
		if ptr.Deref(set.Spec.Replicas, 1) == 0 {
			continue
		}
		// While only a new release is refused, more replicas still bring more pods of the old one.
		if failure = createFailure(set); failure == "" {
			break
		}
	}
	return failure
}

func createFailure(set *appsv1.ReplicaSet) string {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == failedCreate {
			return cmp.Or(refusalIn(condition.Message), failedCreate)
		}
	}
	return ""
}

var podNamePrefix = regexp.MustCompile(`^.*?pods "[^"]*" is forbidden: `)

// refusalIn drops the name of the pod, which is another at each try.
func refusalIn(message string) string { return podNamePrefix.ReplaceAllString(message, "") }

// stall follows a StatefulSet that does not create the pod that is due. It has no condition to say so.
type stall struct {
	pods           int32
	since, checked time.Time
	failure        string
}

// stallOf returns why a StatefulSet has gone without a pod that is due for longer than its controller could need, or "".
func (c *Controller) stallOf(ctx context.Context, s *stall, set *appsv1.StatefulSet, due bool, pods int32, now time.Time) string {
	switch {
	case !due:
		*s = stall{}
	case s.since.IsZero() || s.pods != pods:
		*s = stall{pods: pods, since: now}
	case now.Sub(s.since) >= c.options.Settle/4+time.Duration(set.Spec.MinReadySeconds)*time.Second && now.Sub(s.checked) >= 5*c.options.Settle:
		s.checked = now
		s.failure = cmp.Or(c.lastFailedCreate(ctx, set), s.failure, "see the Events of StatefulSet "+set.Name)
	}
	return s.failure
}

// lastFailedCreate reads Events on demand, since there are too many to cache.
func (c *Controller) lastFailedCreate(ctx context.Context, set *appsv1.StatefulSet) string {
	about := fields.Set{"involvedObject.kind": "StatefulSet", "involvedObject.name": set.Name, "reason": failedCreate}
	events, err := c.client.CoreV1().Events(set.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read why the StatefulSet creates no pod")
	}
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return refusalIn(slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message)
}
