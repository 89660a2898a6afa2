package autoscaler_test

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
)

func (s *story) addStatefulSet(l *line) {
	set := fake.StatefulSet(l.words[0], int32(l.int("replicas", 1)), l.text("cpu", ""), "")
	set.Namespace = l.text("namespace", set.Namespace)
	s.shape(l, set.Name, &set.Spec.Template.ObjectMeta, &set.Spec.Template.Spec)
	s.on(l.list("on"), func() { s.cluster.Add(set) })
}

// addJobs adds a pod for each name, which runs until "finish". Its controller is a Job, or of the kind given.
func (s *story) addJobs(l *line) {
	model := fake.Pod("job", "100m", "")
	kind := l.text("kind", "Job")
	model.Spec.RestartPolicy = corev1.RestartPolicy(l.text("restart", ""))
	s.shape(l, "job", &model.ObjectMeta, &model.Spec)
	s.on(l.list("on"), func() {
		for _, name := range l.words {
			pod := model.DeepCopy()
			pod.Name, pod.OwnerReferences = name, []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
			s.cluster.Add(pod)
		}
	})
}

func (s *story) finishPods(l *line) {
	for _, pod := range s.cluster.Pods() {
		if slices.Contains(l.words, pod.Name) {
			pod = pod.DeepCopy()
			pod.Status.Phase = corev1.PodSucceeded
			s.cluster.Add(pod)
		}
	}
}

func (s *story) deletePods(l *line) {
	for _, name := range l.words {
		require.NoError(s.t, s.cluster.Client().CoreV1().Pods(metav1.NamespaceDefault).Delete(s.ctx, name, metav1.DeleteOptions{}))
	}
}

// slowStartup takes app=duration, and keeps that app's future pods unready for so long.
func (s *story) slowStartup(l *line) {
	began := s.now()
	l.each(func(app, duration string) {
		s.each = append(s.each, func() {
			for _, pod := range s.cluster.Pods() {
				if pod.Labels["app"] != app || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || !pod.CreationTimestamp.After(began) {
					continue
				}
				ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
				if s.now().Sub(pod.CreationTimestamp.Time) >= l.duration(duration) {
					ready.Status = corev1.ConditionTrue
				}
				pod = pod.DeepCopy()
				pod.Status.Conditions = []corev1.PodCondition{ready}
				s.cluster.Add(pod)
			}
		})
	})
}

// addReplacements adds a pod for each that is terminating. The scheduler has yet to try it if a scan follows at once.
func (s *story) addReplacements(*line) {
	for _, old := range s.cluster.Pods() {
		if old.DeletionTimestamp != nil {
			pod := &corev1.Pod{Spec: *old.Spec.DeepCopy()}
			pod.Name, pod.Namespace, pod.Labels, pod.OwnerReferences = old.Name+"-next", old.Namespace, old.Labels, old.OwnerReferences
			pod.Spec.NodeName = ""
			s.cluster.Add(pod)
		}
	}
}

// alwaysServing fails the story if an eviction leaves one of the apps without a ready pod.
func (s *story) alwaysServing(l *line) {
	s.cluster.InterceptReplies(func(r fake.Request) error {
		for _, app := range l.words {
			if isEviction(r) {
				assert.NotEmpty(s.t, s.cluster.ReadyPods(app), "evicting %s left no pod of %s ready", r.Name, app)
			}
		}
		return nil
	})
}
