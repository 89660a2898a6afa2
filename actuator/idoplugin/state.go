package idoplugin

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// unknown is the protocol's value for a measurement that failed.
const unknown = -1

var profileTypes = map[kpi.Type]protocol.Profile_Type{
	kpi.Latency: protocol.Profile_LATENCY, kpi.Availability: protocol.Profile_AVAILABILITY,
	kpi.Throughput: protocol.Profile_THROUGHPUT, kpi.Power: protocol.Profile_POWER,
}

// encode describes a measured state. IDO's stub crashes on a state or a goal with no intent.
func encode(state intent.State) *protocol.NextStateRequest {
	subject := state.Subject()
	newIntent := func() *protocol.Intent {
		return &protocol.Intent{
			Key: subject.Intent.String(), Priority: subject.Priority, Objectives: map[string]float64{},
			TargetKey: subject.Workload.Namespace + "/" + subject.Workload.Name, TargetKind: string(subject.Workload.Kind),
		}
	}
	current := &protocol.State{Intent: newIntent(), Pods: map[string]*protocol.Pod{}, Data: map[string]*protocol.Telemetry{}}
	request := &protocol.NextStateRequest{State: current, Goal: &protocol.State{Intent: newIntent()}, Profiles: map[string]*protocol.Profile{}}
	for name, objective := range state.Objectives() {
		key := profileKey(name, objective)
		current.Intent.Objectives[key], request.Goal.Intent.Objectives[key] = number(objective.Value), objective.Target
		request.Profiles[key] = &protocol.Profile{Key: key, Type: profileTypes[objective.Type], Minimize: objective.Minimize}
	}
	var newest *corev1.Pod
	for name, pod := range state.Pods() {
		current.Pods[name] = &protocol.Pod{Availability: pod.Availability, Node: pod.Node, Phase: string(pod.Phase), QosClass: string(pod.QoSClass)}
		if pod.Pod != nil && (newest == nil || newest.CreationTimestamp.Before(&pod.Pod.CreationTimestamp)) {
			newest = pod.Pod
		}
	}
	if newest != nil {
		current.Annotations, current.Resources = newest.Annotations, resourcesOf(newest)
	}
	for name, byHost := range state.Data() {
		values := make(map[string]float64, len(byHost))
		for host, value := range byHost {
			values[host] = number(value)
		}
		current.Data[name] = &protocol.Telemetry{ByHost: values}
	}
	return request
}

// profileKey is what the protocol calls an objective. A state that a test made may name no profile.
func profileKey(name string, objective intent.Objective) string {
	return cmp.Or(objective.MeasuredBy, name)
}

// profileKeys returns the key of each objective, by its name.
func profileKeys(state intent.State) map[string]string {
	keys := map[string]string{}
	for name, objective := range state.Objectives() {
		keys[name] = profileKey(name, objective)
	}
	return keys
}

func number(value kpi.Value) float64 {
	if number, known := value.Get(); known {
		return number
	}
	return unknown
}

func resourcesOf(pod *corev1.Pod) map[string]int64 {
	resources := map[string]int64{}
	for i := range pod.Spec.Containers {
		asked := &pod.Spec.Containers[i].Resources
		for kind, list := range map[string]corev1.ResourceList{"requests": asked.Requests, "limits": asked.Limits} {
			for name, amount := range list {
				resources[fmt.Sprintf("%d_%s_%s", i, name, kind)] = amount.MilliValue()
			}
		}
	}
	return resources
}
