package kube

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func sizedPod(owner, cpu string) *corev1.Pod {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"cpu": cpu}, Annotations: map[string]string{"team": "shop"},
			OwnerReferences: []metav1.OwnerReference{{UID: types.UID(owner), Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: resources}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "app", Resources: resources.DeepCopy()}}},
	}
}

func (s *transformer) mustTransform(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	_, err := s.transform(pod)
	require.NoError(t, err)
	return pod
}

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	var s transformer
	first, second, resized := s.mustTransform(t, sizedPod("a", "1")), s.mustTransform(t, sizedPod("a", "1")), s.mustTransform(t, sizedPod("a", "2"))
	assert.Same(t, &first.Spec.Containers[0], &second.Spec.Containers[0])
	assert.Same(t, first.Status.ContainerStatuses[0].Resources, second.Status.ContainerStatuses[0].Resources)
	assert.Same(t, &first.OwnerReferences[0], &resized.OwnerReferences[0])
	assert.Equal(t, sizedPod("a", "1"), second)
	assert.Equal(t, sizedPod("a", "2"), resized)
}

func TestCompactingAndInterningChangeNoValue(t *testing.T) {
	running := func(i int) *corev1.Pod {
		pod, at := sizedPod(fmt.Sprint(i%3), fmt.Sprint(100*(1+i%5), "m")), metav1.Unix(int64(i), 0)
		pod.Name, pod.UID, pod.ResourceVersion = fmt.Sprint("web-", i), types.UID(fmt.Sprint("uid-", i)), fmt.Sprint(i)
		pod.Spec.NodeName, pod.Status.PodIP = fmt.Sprint("node-", i%7), fmt.Sprint("10.2.0.", i)
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(fmt.Sprint(100*(1+i%5), "m"))}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled}, {Type: corev1.PodReady, LastTransitionTime: at}, {Type: "Gate"}}[:1+i%3]
		pod.Status.StartTime = &at
		if i%2 == 0 {
			pod.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{StartedAt: at}
		}
		return pod
	}
	var s transformer
	var cached []*corev1.Pod
	for i := range 60 {
		cached = append(cached, s.mustTransform(t, running(i)))
	}
	for i, pod := range cached {
		assert.Equal(t, running(i), pod)
	}
	assert.Len(t, s.lists.known, 10, "five sizes of request and five of limit")
}

func TestTheTableOfListsIsBounded(t *testing.T) {
	var s transformer
	for i := range 2 * maxInternedLists {
		s.mustTransform(t, sizedPod("a", fmt.Sprint(i+1, "m")))
	}
	assert.LessOrEqual(t, len(s.lists.known), maxInternedLists)
}

// A write to a shared field shows only under the race detector.
func TestSecondTransformWritesNothingThatIsShared(t *testing.T) {
	var s transformer
	cached, arriving := s.mustTransform(t, sizedPod("a", "1")), s.mustTransform(t, sizedPod("a", "1"))
	read := make(chan *corev1.Pod)
	go func() { read <- cached.DeepCopy() }()
	s.mustTransform(t, arriving)
	assert.Equal(t, arriving, <-read)
}

func TestOwnersWhosePodsHaveGoneAreForgotten(t *testing.T) {
	var s transformer
	for i := range 1000 {
		s.mustTransform(t, sizedPod(fmt.Sprint(i), "1"))
		if i%50 == 0 {
			runtime.GC()
		}
	}
	assert.Less(t, len(s.pods.latest), 250)
}
