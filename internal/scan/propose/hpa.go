package propose

import (
	"math"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// These are the HPA's defaults.
	defaultPercent = 80
	tolerance      = 0.1
	// scaledObject is the kind for which KEDA makes an HPA.
	scaledObject = "ScaledObject"
)

// rule is what an HPA scales on.
type rule struct {
	// percent is its target for CPU, or 0. It counts only the container, if one is named.
	percent   float64
	container string
	// others name the metrics that no built-in objective can stand for.
	others []string
	// stays says why the HPA cannot give way to an intent, or is empty.
	stays string
}

func ruleOf(w *inventory.Workload) (r rule) {
	if w.HPA == nil {
		return r
	}
	if len(w.HPA.Spec.Metrics) == 0 {
		r.percent = defaultPercent
	}
	for _, metric := range w.HPA.Spec.Metrics {
		switch {
		case metric.Resource != nil:
			r.add(w, metric.Resource.Name, "", metric.Resource.Target)
		case metric.ContainerResource != nil:
			r.add(w, metric.ContainerResource.Name, metric.ContainerResource.Container, metric.ContainerResource.Target)
		default:
			r.others = append(r.others, "a metric of the type "+strings.ToLower(string(metric.Type)))
		}
	}
	switch owner := metav1.GetControllerOfNoCopy(w.HPA); {
	case !w.IsScaledBy(w.HPA):
		r.stays = "scales the " + w.HPA.Spec.ScaleTargetRef.Kind + " that owns it"
	case len(r.others) > 0:
		r.stays = "scales on " + strings.Join(r.others, " and ")
	case owner != nil && owner.Kind != scaledObject:
		r.stays = "the " + owner.Kind + " " + owner.Name + " would make again"
	}
	return r
}

func (r *rule) add(w *inventory.Workload, name corev1.ResourceName, container string, target autoscalingv2.MetricTarget) {
	var percent float64
	if request := cpuRequest(&w.Template.Spec, container); target.AverageUtilization != nil {
		percent = float64(*target.AverageUtilization)
	} else if target.AverageValue != nil && request > 0 {
		percent = math.Round(float64(target.AverageValue.MilliValue()) / request / 10)
	}
	if name != corev1.ResourceCPU || r.percent > 0 || percent <= 1 {
		r.others = append(r.others, string(name))
		return
	}
	r.percent, r.container = percent, container
}

// keepTarget gives an intent the HPA's target for CPU.
func (r *rule) keepTarget(spec *v1alpha1.IntentSpec) {
	spec.Objectives = []v1alpha1.Objective{{Name: "cpu", Value: r.percent, MeasuredBy: "builtin:cpu"}}
	spec.Limits.Container = r.container
}

// noteHandover says what to know before an intent takes an HPA's place.
func (p *Proposal) noteHandover(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if owner := metav1.GetControllerOfNoCopy(hpa); owner != nil && owner.Kind == scaledObject {
		p.note("KEDA makes its HPA, so the intent takes the place of the ScaledObject %s", owner.Name)
	}
	if hpa.Spec.Behavior != nil {
		p.note("an intent has no equivalent of its HPA's behavior")
	}
}

// cpuRequest returns the cores of one container, or of all if none is named.
func cpuRequest(spec *corev1.PodSpec, container string) (cores float64) {
	for each := range podsize.Containers(spec) {
		if container == "" || each.Name == container {
			cores += float64(podsize.Of(each.Resources, corev1.ResourceCPU).Request) / 1000
		}
	}
	return cores
}

// model has the pods use the cores that they did, however many share them. It is nil with under a day of history.
func (r *rule) model(in *Input) *model {
	request := cpuRequest(&in.Template.Spec, r.container)
	if in.Ran == nil || request == 0 {
		return nil
	}
	cores := make(past.Series, len(in.Ran))
	for container := range podsize.Containers(&in.Template.Spec) {
		if r.container != "" && container.Name != r.container {
			continue
		}
		for step := range cores {
			used, known := in.Past.Cores[container.Name].At(step)
			if cores[step] += used; !known {
				cores[step] = math.NaN()
			}
		}
	}
	if cores.Known() < past.Day {
		return nil
	}
	return &model{demand: cores, measure: func(s *intent.Snapshot, used float64) {
		usage := &intent.CPUUsage{Pods: s.Observation.Ready, Cores: used, Request: request}
		s.Observation.CPUUsage = usage
		s.Objectives = []intent.Named[intent.Objective]{
			{Name: "cpu", Value: intent.Objective{Type: kpi.CPU, Minimize: true, Target: r.percent, Tolerance: tolerance, Value: kpi.Known(usage.Percent())}},
		}
	}}
}
