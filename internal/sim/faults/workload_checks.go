package faults

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// view is the workloads just before or after a controller's turn. No time passes between the two.
type view struct {
	workloads []workloadView
	lostNodes int
}

type workloadView struct {
	replicas int32
	ready    []*corev1.Pod
	// held is its reservation. It is read only while a KPI of an active intent is unknown.
	held *nodegroup.Claim
}

// deployment reads from the API server, as the informers may be stale.
func (s *simulation) deployment(w *workload) (deployment *appsv1.Deployment) {
	s.externally(func(ctx context.Context) (err error) {
		deployment, err = s.Cluster.Client().AppsV1().Deployments(metav1.NamespaceDefault).Get(ctx, w.name, metav1.GetOptions{})
		return err
	})
	return deployment
}

func (s *simulation) intent(w *workload) (object *v1alpha1.Intent) {
	s.externally(func(ctx context.Context) (err error) {
		object, err = s.Cluster.Intents().Intents(metav1.NamespaceDefault).Get(ctx, w.name, metav1.GetOptions{})
		return err
	})
	return object
}

func (s *simulation) observe(ctx context.Context) view {
	v := view{lostNodes: s.faults.lostNodes}
	for _, w := range s.workloads {
		deployment := s.deployment(w)
		seen := workloadView{replicas: *deployment.Spec.Replicas, ready: s.Cluster.ReadyPods(w.name)}
		if s.reserves && s.isUnknown(w) && !w.inactive && seen.replicas > 0 {
			quote, err := s.process.Autoscaler.Quote(ctx, nodegroup.Demand{
				Owner: deployment.Namespace + "/" + w.name, Namespace: deployment.Namespace,
				Selector: deployment.Spec.Selector, Template: &deployment.Spec.Template,
			})
			if err == nil {
				seen.held = &quote.Held
			}
		}
		v.workloads = append(v.workloads, seen)
	}
	return v
}

func (s *simulation) checkTurn(before, after view, byController bool) {
	for i, w := range s.workloads {
		was, is := before.workloads[i], after.workloads[i]
		if len(is.ready) < min(len(was.ready), w.minAvailable) && before.lostNodes == after.lostNodes {
			s.violate(keepsBudgets, "%s went from %d ready pods to %d, below its budget of %d", w.name, len(was.ready), len(is.ready), w.minAvailable)
		}
		if is.replicas != was.replicas {
			s.checkScaling(w, was.replicas, is.replicas)
		}
		s.checkSizes(w, was, is)
		if byController && w.hasObjectives() {
			s.checkBounds(w, is)
		} else if w.hasObjectives() && w.isSized() {
			s.countSharedDrains(w, is)
		}
		if byController && s.isUnknown(w) {
			s.checkHeld(w, was, is)
		}
		w.held = is.held
	}
	s.disturbed = s.disturbed && !byController
}

func (s *simulation) checkHeld(w *workload, was, is workloadView) {
	s.counts["passes with an unknown KPI"]++
	// A window's maximum is a bound that the user has stated.
	if w.window.maxReplicas != nil && w.window.isOpen(s.Clock.Now()) {
		return
	}
	if is.replicas < was.replicas {
		s.violate(holdsUnknown, "%s went from %d replicas to %d with its %s unknown", w.name, was.replicas, is.replicas, w.gap.name)
	}
	// Comparing with the last step too shows a reservation that was left to expire.
	for _, held := range []*nodegroup.Claim{w.held, was.held} {
		if held != nil && is.held != nil && (is.held.Pods < held.Pods || len(is.held.Release) > len(held.Release)) {
			s.violate(holdsUnknown, "the reservation of %s went from %+v to %+v with its %s unknown", w.name, *held, *is.held, w.gap.name)
		}
	}
	// A new pod starts at its template's size, and may still be brought down to that of the others.
	if len(was.ready) > 0 && len(is.ready) > 0 && smallest(is.ready) < min(smallest(was.ready), w.chosenCPU) {
		s.violate(holdsUnknown, "pods of %s went from %v to %v with its %s unknown", w.name, smallest(was.ready), smallest(is.ready), w.gap.name)
	}
}

func smallest(pods []*corev1.Pod) intent.MilliCPU {
	least := grantedCPU(pods[0])
	for _, pod := range pods {
		least = min(least, grantedCPU(pod))
	}
	return least
}

func askedCPU(pod *corev1.Pod) intent.MilliCPU {
	return intent.MilliCPU(pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
}

func grantedCPU(pod *corev1.Pod) intent.MilliCPU {
	return actuator.PodCPU(pod, pod.Spec.Containers[0].Name)
}

// checkError accepts any error, as faults cause them, unless its text holds the token.
func (s *simulation) checkError(err error) {
	if err == nil {
		return
	}
	s.log.Info("SIMULATION: the turn failed", "error", err)
	if strings.Contains(err.Error(), token) {
		s.violate(leaksNothing, "an error holds the token: %v", err)
	}
}

// Trace implements controller.Tracer. The controller recovers from a planner's panic, so only its trace shows one.
func (s *simulation) Trace(_ context.Context, pass controller.Pass) error {
	if pass.Err != nil && !s.process.killed && !strings.Contains(pass.Err.Error(), errInjected.Error()) {
		s.violate(noCrash, "the planner failed: %v", pass.Err)
	}
	for _, w := range s.workloads {
		if w.name == pass.Current.Subject().Workload.Name {
			w.chosenCPU = pass.Current.Settings().CPU
		}
	}
	return nil
}
