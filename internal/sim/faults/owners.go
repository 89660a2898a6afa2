package faults

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
)

// barePod names a pod with no controller, which nothing would recreate after an eviction.
const barePod = "bare-pod"

// changeDemand is what the workloads' users and owners do. It keeps nodes coming and going.
func (s *simulation) changeDemand() {
	for _, w := range s.workloads {
		switch {
		case !w.hasObjectives() && s.chance(0.03):
			s.scale(w, oneOf[int32](s.random, 0, 0, 2, 4, 9, 20))
		case w.hasObjectives() && s.chance(0.03):
			s.changeLoad(w)
		case w.hasObjectives() && s.chance(0.002), w.stopped && s.chance(0.02):
			s.stopOrStart(w)
		case w.isSized() && s.chance(0.005):
			w.memoryUse = oneOf[int64](s.random, 40, 200, 700)
			s.note("memory use changes", "workload", w.name, "use", w.memoryUse)
		case w.hasIntent() && s.chance(0.002):
			s.setActive(w, false)
		case w.inactive && s.chance(0.05):
			s.setActive(w, true)
		case s.chance(0.002):
			s.note("rollout", "workload", w.name)
			s.edit(w, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = fmt.Sprint("app:", s.Uint32()) })
		}
	}
	if s.chance(s.faults.perStep) {
		s.bindToDrainingNode()
	}
}

func (s *simulation) changeLoad(w *workload) {
	if w.load = oneOf[float64](s.random, 10, 30, 80, 200, 400, 900); w.idleAfter > 0 && s.chance(0.5) {
		w.load = 0
	}
	s.note("load changes", "workload", w.name, "load", w.load)
}

// stopOrStart has a person scale a workload with objectives to zero, or up from zero.
func (s *simulation) stopOrStart(w *workload) {
	switch {
	case *s.deployment(w).Spec.Replicas == 0:
		w.restarted = w.restarted || !w.stopped && w.inZeroWindow(s.Clock.Now())
		w.stopped = false
		s.scale(w, 3)
	case s.intent(w).Status.Sleep == nil: // With a record of a sleep, no controller could tell whose zero it is.
		s.note("a person sets zero", "workload", w.name)
		w.stopped, w.held = true, nil
		s.scale(w, 0)
	}
}

func (s *simulation) scale(w *workload, replicas int32) {
	s.note("owner scales", "workload", w.name, "replicas", replicas)
	s.edit(w, func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

func (s *simulation) edit(w *workload, change func(*appsv1.Deployment)) {
	deployment := s.deployment(w)
	change(deployment)
	s.externally(func(ctx context.Context) error {
		_, err := s.Cluster.Client().AppsV1().Deployments(deployment.Namespace).Update(ctx, deployment, metav1.UpdateOptions{})
		return err
	})
}

func (s *simulation) setActive(w *workload, active bool) {
	s.note("owner sets spec.active", "workload", w.name, "active", active)
	w.inactive = !active
	s.externally(func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"spec": {"active": %v}}`, active)
		_, err := s.Cluster.Intents().Intents(metav1.NamespaceDefault).Patch(ctx, w.name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// bindToDrainingNode puts a pod on a node that is being drained, as a scheduler that has not yet seen the taint might.
func (s *simulation) bindToDrainingNode() {
	for _, node := range s.Cluster.Nodes() {
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" }) {
			s.deleteBarePod()
			pod := fake.Pod(barePod, "", "")
			pod.Spec.NodeName = node.Name
			s.Cluster.Add(pod)
			s.note("pod lands on a draining node", "node", node.Name)
			return
		}
	}
}

func (s *simulation) deleteBarePod() {
	s.externally(func(ctx context.Context) error {
		err := s.Cluster.Client().CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, barePod, *metav1.NewDeleteOptions(0))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
