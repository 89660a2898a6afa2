package fake

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/fake/internal/kubelet"
)

// A pod gives its own times to a [Cluster] or a [Kubelet] in these annotations, as durations
// such as "90s". If one is malformed, the pod stays unready, and its Ready condition says why.
const (
	// StartupAnnotation is how long the pod takes to be ready, in place of PodStartup.
	StartupAnnotation = kubelet.StartupAnnotation
	// RunTimeAnnotation is how long the pod runs before it succeeds. It has no effect if the
	// restart policy is Always. A pod without it runs until it is deleted.
	RunTimeAnnotation = kubelet.RunTimeAnnotation
)

// WithStartup sets how long a workload's pods take to be ready, and returns the workload.
// It panics unless that is a Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job.
func WithStartup[T runtime.Object](workload T, startup time.Duration) T {
	metav1.SetMetaDataAnnotation(podMeta(workload), StartupAnnotation, startup.String())
	return workload
}

func podMeta(workload runtime.Object) *metav1.ObjectMeta {
	switch w := workload.(type) {
	case *corev1.Pod:
		return &w.ObjectMeta
	case *appsv1.Deployment:
		return &w.Spec.Template.ObjectMeta
	case *appsv1.ReplicaSet:
		return &w.Spec.Template.ObjectMeta
	case *appsv1.StatefulSet:
		return &w.Spec.Template.ObjectMeta
	case *appsv1.DaemonSet:
		return &w.Spec.Template.ObjectMeta
	case *batchv1.Job:
		return &w.Spec.Template.ObjectMeta
	}
	panic(fmt.Sprintf("fake.WithStartup: a %T has no pods", workload))
}

// Job returns a Job of so many pods like those of [Pod]. They run at the same time, and each succeeds after runTime.
func Job(name string, pods int32, cpu, memory string, runTime time.Duration) *batchv1.Job {
	template := podTemplate(name, cpu, memory)
	template.Annotations = map[string]string{RunTimeAnnotation: runTime.String()}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: appMeta(name), Spec: batchv1.JobSpec{Parallelism: new(pods), Completions: new(pods), Template: template}}
}
