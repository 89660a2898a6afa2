package plannertest

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	interval   = 15 * time.Second
	settleTime = time.Minute

	// The service is a queue in each pod. Its latency is in milliseconds.
	requestsPerCore = 60
	idleLatency     = 40
	timeout         = 3000
)

// workload stands in for the controller and for a service whose pods are ready at once.
type workload struct {
	*harness
	subject      intent.Subject
	settings     intent.Settings
	load, target float64

	resizable, latencyOnly, crashed bool
	// latencyFault makes the latency unknown.
	latencyFault error

	start, now, changed time.Time
	changes             int
}

func (h *harness) workload(name string, replicas int32, load float64) *workload {
	deployment := fake.Deployment(name, replicas, "1", "512Mi")
	start := fake.NewClock().Now()
	return &workload{
		harness: h, load: load, target: 200, resizable: true, start: start, now: start,
		settings: intent.Settings{Replicas: replicas, CPU: 1000},
		subject: intent.Subject{
			Intent:    types.NamespacedName{Namespace: deployment.Namespace, Name: name},
			Workload:  intent.Workload{Kind: intent.Deployment, Namespace: deployment.Namespace, Name: name},
			Priority:  0.01,
			Limits:    intent.Limits{MinReplicas: 1, MaxReplicas: 64, MinCPU: 500, MaxCPU: 2000},
			Container: deployment.Spec.Template.Spec.Containers[0].Name,
			Selector:  deployment.Spec.Selector, Template: &deployment.Spec.Template,
		},
	}
}

func cores(s intent.Settings) float64 { return float64(s.Replicas) * coresPerPod(s) }

func coresPerPod(s intent.Settings) float64 {
	if s.CPU == 0 {
		return 1
	}
	return float64(s.CPU) / 1000
}

func (w *workload) latency() kpi.Value {
	switch {
	case w.latencyFault != nil:
		return kpi.Unknown(w.latencyFault)
	case w.load == 0 || w.ready() == 0:
		return kpi.Unknown(kpi.ErrNaN)
	}
	spare := max(0, 1-w.load/requestsPerCore/cores(w.settings))
	return kpi.Known(min(timeout, idleLatency/coresPerPod(w.settings)/spare))
}

func (w *workload) ready() int32 {
	if w.crashed {
		return 0
	}
	return w.settings.Replicas
}

func (w *workload) snapshot() intent.Snapshot {
	latency := intent.Objective{Type: kpi.Latency, Minimize: true, Target: w.target, Value: w.latency()}
	s := intent.Snapshot{
		Subject:    w.subject,
		Objectives: []intent.Named[intent.Objective]{{Name: "p95", Value: latency}},
		Observation: intent.Observation{
			Time: w.now, Settings: w.settings, Ready: w.ready(), Revision: "1", Resizable: w.resizable,
			Settled: w.now.Sub(w.changed) >= settleTime, SettleTime: settleTime,
			Idle: w.load == 0, MayShrink: latency.Value.Err() == nil || w.load == 0,
		},
	}
	if !w.latencyOnly {
		s.Load = kpi.Known(w.load)
		s.Objectives = append(s.Objectives, intent.Named[intent.Objective]{Name: "rps", Value: intent.Objective{Type: kpi.Throughput, Value: s.Load}})
		s.Observation.CPUUse = kpi.Known(min(w.load/requestsPerCore, float64(w.ready())*coresPerPod(w.settings)))
	}
	for i := range w.settings.Replicas {
		name, node := fmt.Sprint(w.subject.Workload.Name, "-", i), fmt.Sprint("node-", i/3)
		s.Pods = append(s.Pods, intent.Named[intent.PodState]{Name: name, Value: intent.PodState{
			Phase: corev1.PodRunning, Node: node, QoSClass: corev1.PodQOSBurstable, Ready: !w.crashed, Availability: 1,
			Pod: &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: w.subject.Workload.Namespace, Labels: w.subject.Template.Labels},
				Spec:       corev1.PodSpec{NodeName: node, Containers: w.subject.Template.Spec.Containers},
			},
		}})
	}
	return s
}

// runFor runs passes for a while, and stops at the first plan that breaks the contract.
func (w *workload) runFor(ctx context.Context, length time.Duration) error {
	for range length / interval {
		next, err := w.pass(ctx, w.snapshot())
		if err != nil {
			return fmt.Errorf("%s after %v, at %v with a load of %v and a p95 of %v: %w",
				w.subject.Intent, w.now.Sub(w.start), w.settings, w.load, w.latency(), err)
		}
		if next != w.settings {
			w.settings, w.changed = next, w.now
			w.changes++
		}
		w.now = w.now.Add(interval)
	}
	return nil
}

// converge allows half an hour to meet the objective, which must then hold for most of the next half hour.
func (w *workload) converge(ctx context.Context) error {
	const half = 30 * time.Minute
	if err := w.runFor(ctx, half); err != nil {
		return err
	}
	var missed time.Duration
	for range half / interval {
		if err := w.runFor(ctx, interval); err != nil {
			return err
		}
		if latency, _ := w.latency().Get(); latency > w.target {
			missed += interval
		}
	}
	if missed > half/5 {
		return fmt.Errorf("%s missed its objective of %v for %v of its second half hour at a load of %v, ending at %v with a p95 of %v",
			w.subject.Intent, w.target, missed, w.load, w.settings, w.latency())
	}
	return nil
}
