package apiserver

import (
	"cmp"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

func invalid(obj store.Object, path, reason string) error {
	kind := schema.GroupKind{Kind: reflect.TypeOf(obj).Elem().Name()}
	return apierrors.NewInvalid(kind, obj.GetName(), field.ErrorList{field.Forbidden(field.NewPath(path), reason)})
}

// setDefaults fills in the defaults that controllers rely on.
func (s *Server) setDefaults(obj store.Object) {
	if w, ok := scalableOf(obj); ok && *w.replicas == nil {
		*w.replicas = new(int32(1))
	}
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return
	}
	spec := &pod.Spec
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = new(int64(corev1.DefaultTerminationGracePeriodSeconds))
	}
	if class := store.Get[*schedulingv1.PriorityClass](s.priorities, "", spec.PriorityClassName); class != nil && spec.Priority == nil {
		spec.Priority = new(class.Value)
	}
	podpolicy.ApplyDefaults(spec, nil)
	pod.Status.Phase = cmp.Or(pod.Status.Phase, corev1.PodPending)
	pod.Status.QOSClass = cmp.Or(pod.Status.QOSClass, qosClass(spec))
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	asksNothing, guaranteed := true, true
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := container.Resources.Requests[name], container.Resources.Limits[name]
			asksNothing = asksNothing && request.IsZero() && limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && request.Cmp(limit) == 0
		}
	}
	switch {
	case asksNothing:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// validateUpdate refuses changes to the fixed parts of a pod's spec.
func validateUpdate(old, next store.Object) error {
	before, ok := old.(*corev1.Pod)
	if !ok {
		return nil
	}
	spec := next.(*corev1.Pod).Spec
	spec.Tolerations, spec.SchedulingGates = before.Spec.Tolerations, before.Spec.SchedulingGates
	spec.ActiveDeadlineSeconds = before.Spec.ActiveDeadlineSeconds
	spec.Containers = slices.Clone(spec.Containers)
	for i := range min(len(spec.Containers), len(before.Spec.Containers)) {
		spec.Containers[i].Image = before.Spec.Containers[i].Image
	}
	if !equality.Semantic.DeepEqual(&spec, &before.Spec) {
		return invalid(old, "spec", "pod updates may change only images, tolerations, scheduling gates and the deadline")
	}
	return nil
}

func (s *Server) resized(old, sent *corev1.Pod) (store.Object, error) {
	sameName := func(a, b corev1.Container) bool { return a.Name == b.Name }
	if !slices.EqualFunc(old.Spec.Containers, sent.Spec.Containers, sameName) || !slices.EqualFunc(old.Spec.InitContainers, sent.Spec.InitContainers, sameName) {
		return nil, invalid(old, "spec.containers", "containers may not be added, removed or reordered on resize")
	}
	next := *old
	next.Spec.InitContainers, next.Spec.Containers = slices.Clone(old.Spec.InitContainers), slices.Clone(old.Spec.Containers)
	asked := slices.Concat(sent.Spec.InitContainers, sent.Spec.Containers)
	for resizable := range podsize.Containers(&next.Spec) {
		container := asked[slices.IndexFunc(asked, func(each corev1.Container) bool { return each.Name == resizable.Name })]
		for name, limit := range container.Resources.Limits {
			if limit.Cmp(container.Resources.Requests[name]) < 0 {
				return nil, invalid(old, "spec.containers.resources.requests", "must be less than or equal to the "+string(name)+" limit")
			}
		}
		resizable.Resources = container.Resources
	}
	if qosClass(&next.Spec) != qosClass(&old.Spec) {
		return nil, invalid(old, "spec", "Pod QOS Class may not change as a result of resizing")
	}
	return &next, s.admitPod(old, &next)
}

// scalable is the part of a workload behind its scale subresource.
type scalable struct {
	replicas **int32
	current  int32
	selector *metav1.LabelSelector
}

func scalableOf(obj store.Object) (scalable, bool) {
	switch w := obj.(type) {
	case *appsv1.Deployment:
		return scalable{&w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector}, true
	case *appsv1.ReplicaSet:
		return scalable{&w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector}, true
	case *appsv1.StatefulSet:
		return scalable{&w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector}, true
	}
	return scalable{}, false
}

func scaleOf(obj store.Object) (store.Object, error) {
	w, ok := scalableOf(obj)
	if !ok {
		return nil, invalid(obj, "scale", "the fake cluster cannot scale this kind")
	}
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: **w.replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: w.current, Selector: metav1.FormatLabelSelector(w.selector)},
	}, nil
}

func scaled(old, sent store.Object) (store.Object, error) {
	next := store.Shallow(old)
	w, isScalable := scalableOf(next)
	scale, isScale := sent.(*autoscalingv1.Scale)
	switch {
	case !isScalable || !isScale:
		return nil, invalid(old, "scale", "the fake cluster cannot scale this kind")
	case scale.Spec.Replicas < 0:
		return nil, invalid(scale, "spec.replicas", "must be greater than or equal to 0")
	}
	*w.replicas = new(scale.Spec.Replicas)
	return next, nil
}
