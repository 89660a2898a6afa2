package fake

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/fake/internal/kubelet"
)

const (
	appLabel    = "app"
	podsPerNode = "110"
)

// Pod returns an ownerless pod in the default namespace, labelled app=name, with one
// container, "app". Its requests are quantities such as "500m" and "512Mi", or empty
// for none. A malformed quantity panics.
func Pod(name, cpu, memory string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: appMeta(name), Spec: podTemplate(name, cpu, memory).Spec}
}

// Deployment returns a Deployment of pods like those of [Pod].
func Deployment(name string, replicas int32, cpu, memory string) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: appMeta(name),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: appSelector(name), Template: podTemplate(name, cpu, memory)},
	}
}

// StatefulSet returns a StatefulSet of pods like those of [Pod].
func StatefulSet(name string, replicas int32, cpu, memory string) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: appMeta(name),
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas, Selector: appSelector(name), Template: podTemplate(name, cpu, memory)},
	}
}

// DaemonSet returns a DaemonSet of pods like those of [Pod] that tolerate every taint.
func DaemonSet(name, cpu, memory string) *appsv1.DaemonSet {
	template := podTemplate(name, cpu, memory)
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return &appsv1.DaemonSet{ObjectMeta: appMeta(name), Spec: appsv1.DaemonSetSpec{Selector: appSelector(name), Template: template}}
}

// Budget returns a disruption budget for the pods labelled app=name.
func Budget(name string, minAvailable int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: appMeta(name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: appSelector(name), MinAvailable: new(intstr.FromInt32(minAvailable))},
	}
}

// Node returns a ready node that belongs to no LKE pool, with room for 110 pods.
func Node(name, cpu, memory string) *corev1.Node {
	allocatable := resourceList(cpu, memory)
	allocatable[corev1.ResourcePods] = resource.MustParse(podsPerNode)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
			Annotations: map[string]string{kubelet.Annotation: kubelet.HandMade},
		},
		Status: corev1.NodeStatus{
			Capacity:    allocatable.DeepCopy(),
			Allocatable: allocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func appMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{appLabel: name}}
}

func appSelector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: name}}
}

func podTemplate(name, cpu, memory string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: resourceList(cpu, memory)},
		}}},
	}
}

func resourceList(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	if cpu != "" {
		list[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
	if memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(memory)
	}
	return list
}
