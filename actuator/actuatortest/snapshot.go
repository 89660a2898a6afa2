package actuatortest

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
	"github.com/trimtab-go/trimtab/kpi"
)

// Snapshot describes a workload of the fake cluster as the controller would, for
// an actuator's own tests. The workload is settled and may shrink, its first
// container is planned, and a latency of 100 meets its objective of 200. The limits
// are 1 to 20 replicas and 100m to 4 cores. Change what the test needs before calling State.
func Snapshot(cluster *fake.Cluster, workload intent.Workload) (intent.Snapshot, error) {
	replicas, selector, template, err := specOf(cluster, workload)
	if err != nil {
		return intent.Snapshot{}, err
	}
	selects, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return intent.Snapshot{}, err
	}
	container := template.Spec.Containers[0].Name
	snapshot := intent.Snapshot{
		Subject: intent.Subject{
			Intent:    types.NamespacedName{Namespace: workload.Namespace, Name: workload.Name},
			Workload:  workload,
			Priority:  0.01,
			Limits:    intent.Limits{MinReplicas: 1, MaxReplicas: 20, MinCPU: 100, MaxCPU: 4000},
			Container: container, Selector: selector, Template: template,
		},
		Objectives: []intent.Named[intent.Objective]{
			{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: 200, Value: kpi.Known(100)}},
		},
		Load: kpi.Known(100),
		Observation: intent.Observation{
			Time:       cluster.Clock().Now(),
			Settings:   intent.Settings{Replicas: replicas, CPU: actuator.PodCPU(&corev1.Pod{Spec: template.Spec}, container)},
			Settled:    true,
			SettleTime: time.Minute,
			MayShrink:  true,
			Resizable:  actuator.Resizable(template, container) == nil,
		},
	}
	for _, pod := range cluster.Pods() {
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if pod.Namespace == workload.Namespace && selects.Matches(labels.Set(pod.Labels)) && pod.DeletionTimestamp == nil && !finished {
			addPod(&snapshot, pod)
		}
	}
	return snapshot, nil
}

func addPod(snapshot *intent.Snapshot, pod *corev1.Pod) {
	state := intent.PodState{
		Phase: pod.Status.Phase, Node: pod.Spec.NodeName, QoSClass: pod.Status.QOSClass, Pod: pod,
		Availability: new(availability.Tracker).Pod(pod, snapshot.Observation.Time),
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			state.Ready = true
			snapshot.Observation.Ready++
		}
	}
	if len(snapshot.Pods) == 0 {
		snapshot.Observation.Settings.CPU = actuator.PodCPU(pod, snapshot.Subject.Container)
	}
	snapshot.Pods = append(snapshot.Pods, intent.Named[intent.PodState]{Name: pod.Name, Value: state})
}

// specOf reads from the informers, so that the read is not counted as a request.
func specOf(cluster *fake.Cluster, workload intent.Workload) (int32, *metav1.LabelSelector, *corev1.PodTemplateSpec, error) {
	apps := cluster.Informers().Apps().V1()
	switch workload.Kind {
	case intent.Deployment:
		found, err := apps.Deployments().Lister().Deployments(workload.Namespace).Get(workload.Name)
		if err != nil {
			return 0, nil, nil, err
		}
		return ptr.Deref(found.Spec.Replicas, 1), found.Spec.Selector, &found.Spec.Template, nil
	case intent.ReplicaSet:
		found, err := apps.ReplicaSets().Lister().ReplicaSets(workload.Namespace).Get(workload.Name)
		if err != nil {
			return 0, nil, nil, err
		}
		return ptr.Deref(found.Spec.Replicas, 1), found.Spec.Selector, &found.Spec.Template, nil
	case intent.StatefulSet:
		found, err := apps.StatefulSets().Lister().StatefulSets(workload.Namespace).Get(workload.Name)
		if err != nil {
			return 0, nil, nil, err
		}
		return ptr.Deref(found.Spec.Replicas, 1), found.Spec.Selector, &found.Spec.Template, nil
	}
	return 0, nil, nil, fmt.Errorf("the kind of %s is not Deployment, ReplicaSet or StatefulSet", workload)
}
