package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Shape stands in for the template of a workload that makes its pods itself. It remembers the
// last pod that it saw unchanged, since soon every pod may have been resized, or be gone.
type Shape struct {
	pod      *corev1.Pod
	template *corev1.PodTemplateSpec
}

// Assume sets the template until a pod shows better.
func (s *Shape) Assume(template *corev1.PodTemplateSpec) { s.template = cmp.Or(s.template, template) }

// update returns the template, which has no containers while nothing is known.
func (s *Shape) update(pods []*corev1.Pod) *corev1.PodTemplateSpec {
	if len(pods) > 0 {
		newest := Newest(pods)
		revision := revisionOf(newest.Labels, &newest.Spec)
		isCurrent := func(pod *corev1.Pod) bool { return revisionOf(pod.Labels, &pod.Spec) == revision }
		if s.pod != nil {
			pods = append([]*corev1.Pod{s.pod}, pods...)
		}
		if example := admission.Example(pods, isCurrent); example != s.pod {
			s.pod, s.template = example, templateOf(example)
		}
	}
	return cmp.Or(s.template, &corev1.PodTemplateSpec{})
}

// templateOf leaves out what ties a pod to its node, since the next will go elsewhere.
func templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: *admission.WithoutWebhook(pod)}
	if container, ok := pod.Annotations[podsize.DefaultContainerAnnotation]; ok {
		template.Annotations = map[string]string{podsize.DefaultContainerAnnotation: container}
	}
	template.Spec.NodeName = ""
	template.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })
	return template
}

// revisionOf names the release of a pod that has no template. It leaves out all that
// may differ between replicas, or that a resize changes.
func revisionOf(podLabels map[string]string, spec *corev1.PodSpec) string {
	release := []byte(revisionLabel(podLabels))
	for i := range spec.Containers {
		release = append(release, " "+spec.Containers[i].Name+"="+spec.Containers[i].Image...)
	}
	return names.Digest(release)
}

func revisionLabel(podLabels map[string]string) string {
	return cmp.Or(podLabels[appsv1.ControllerRevisionHashLabelKey], podLabels[appsv1.DefaultDeploymentUniqueLabelKey])
}
