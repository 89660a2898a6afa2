package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// appLabel is the one with which package fake names a pod's workload.
	appLabel     = "app"
	releaseLabel = "release"
	// daemonSet has a dot, which no name in a scenario has.
	daemonSet = "node.agent"
)

// workloads keeps a world's Deployments and jobs in the fake cluster.
type workloads struct {
	world   *world.World
	cluster *fake.Cluster
	// services gives a service's index, and otherUse what each pod of any other workload uses.
	services, otherUse map[string]int
	releases           []int
	// unfinished is the pods that each cron job has yet to finish.
	unfinished []int
	jobPods    int

	// serving holds the ready pods, whose backlogs last from step to step.
	serving, spare map[types.UID]*world.Pod
	ready          [][]*world.Pod
}

func newWorkloads(w *world.World, cluster *fake.Cluster) *workloads {
	l := &workloads{
		world: w, cluster: cluster, services: map[string]int{}, otherUse: map[string]int{daemonSet: world.DaemonCPU},
		releases: make([]int, len(w.Services)), unfinished: make([]int, len(w.CronJobs)),
		serving: map[types.UID]*world.Pod{}, spare: map[types.UID]*world.Pod{}, ready: make([][]*world.Pod, len(w.Services)),
	}
	for i, s := range w.Services {
		l.services[s.Name] = i
	}
	for _, b := range w.Background {
		l.otherUse[b.Name] = b.CPUUse
	}
	for _, job := range w.CronJobs {
		l.otherUse[job.Name] = job.CPUUse
	}
	return l
}

func milli(cpu int) string   { return fmt.Sprint(cpu, "m") }
func mebi(memory int) string { return fmt.Sprint(memory, "Mi") }

func (l *workloads) create() {
	l.cluster.Add(fake.DaemonSet(daemonSet, milli(world.DaemonCPU), mebi(world.DaemonMemory)))
	for _, s := range l.world.Services {
		deployment := fake.Deployment(s.Name, int32(s.Replicas), milli(s.CPU), mebi(s.Memory))
		deployment.Spec.Template.Spec.Containers[0].Resources.Limits = resourceLimits(&s)
		limits := v1alpha1.Limits{
			MinReplicas: new(int32(s.MinReplicas)),
			MinCPU:      new(resource.MustParse(milli(s.MinCPU))), MaxCPU: new(resource.MustParse(milli(s.MaxCPU))),
		}
		if s.MaxReplicas < world.MaxReplicas {
			limits.MaxReplicas = new(int32(s.MaxReplicas))
		}
		intent := testenv.Intent(s.Name, s.Objective, limits)
		intent.Spec.Sizing = sizingOf(&s)
		for _, window := range s.Windows {
			intent.Spec.Schedules = append(intent.Spec.Schedules, window.Schedule)
		}
		if s.Queue != nil {
			intent.Spec.Objectives[0] = queueObjective(s.Queue)
		}
		l.cluster.Add(deployment, intent)
	}
	l.cluster.Add(testenv.Profile(testenv.Backlog, kpi.Backlog), testenv.Profile(testenv.QueueAge, kpi.QueueAge))
	for _, b := range l.world.Background {
		l.cluster.Add(fake.Deployment(b.Name, int32(b.Replicas), milli(b.CPU), mebi(b.Memory)))
	}
}

func isReady(pod *corev1.Pod) bool {
	for i := range pod.Status.Conditions {
		if condition := &pod.Status.Conditions[i]; condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// readyPods gives each pod the CPU that its kubelet has granted, which may be less than was asked for.
func (l *workloads) readyPods() [][]*world.Pod {
	previous := l.serving
	l.serving, l.spare = l.spare, previous
	clear(l.serving)
	for i := range l.ready {
		l.ready[i] = l.ready[i][:0]
	}
	nodes := map[string]*world.Node{}
	for _, node := range l.cluster.Nodes() {
		nodes[node.Name] = &world.Node{CPU: int(node.Status.Allocatable.Cpu().MilliValue()), Memory: mebibytes(node.Status.Allocatable)}
	}
	for _, pod := range l.cluster.Pods() {
		app, node := pod.Labels[appLabel], nodes[pod.Spec.NodeName]
		i, isService := l.services[app]
		switch {
		case node == nil:
		case !isService:
			node.OtherUse += l.otherUse[app]
			node.OtherMemory += mebibytes(pod.Spec.Containers[0].Resources.Requests)
		case isReady(pod):
			p := previous[pod.UID]
			if p == nil {
				p = &world.Pod{}
				p.Release, _ = strconv.Atoi(pod.Labels[releaseLabel]) // release 0 has no label
			}
			p.Request, p.Node = int(actuator.PodCPU(pod, pod.Spec.Containers[0].Name)), node
			grant(p, pod)
			l.serving[pod.UID] = p
			l.ready[i] = append(l.ready[i], p)
		}
	}
	return l.ready
}

// readyNow returns a service's ready pods, with nil for those that have yet to serve.
func (l *workloads) readyNow(name string) (pods []*service.Pod) {
	for _, pod := range l.cluster.ReadyPods(name) {
		var serving *service.Pod
		if p := l.serving[pod.UID]; p != nil {
			serving = &p.Pod
		}
		pods = append(pods, serving)
	}
	return pods
}

// advance does what the world has due in a step, apart from its requests.
func (l *workloads) advance(ctx context.Context, step int) error {
	pods := l.cluster.Pods()
	err := errors.Join(l.reportKills(pods), l.deploy(ctx, step), l.finishStartups(ctx, pods))
	for i := range l.world.CronJobs {
		err = errors.Join(err, l.runJob(ctx, i, step, pods))
	}
	return err
}

func (l *workloads) deploy(ctx context.Context, step int) error {
	for i := range l.world.Services {
		s := &l.world.Services[i]
		release := s.Release(step)
		if release == l.releases[i] {
			continue
		}
		l.releases[i] = release
		patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{%q:"%d"}},"spec":{"containers":[{"name":"app","image":"app:%[2]d"}]}}}}`,
			releaseLabel, release)
		deployments := l.cluster.Client().AppsV1().Deployments(metav1.NamespaceDefault)
		if _, err := deployments.Patch(ctx, s.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("deploying %s: %w", s.Name, err)
		}
	}
	return nil
}

// slowestStartup is what the fake kubelet is given, as it has one time for all pods.
func slowestStartup(w *world.World) (slowest time.Duration) {
	for _, s := range w.Services {
		slowest = max(slowest, s.Startup)
	}
	return slowest
}

// finishStartups marks as ready the pods of services that start sooner than the slowest.
func (l *workloads) finishStartups(ctx context.Context, pods []*corev1.Pod) error {
	slowest := slowestStartup(l.world)
	for _, pod := range pods {
		if isReady(pod) {
			continue
		}
		i, isService := l.services[pod.Labels[appLabel]]
		if !isService || l.world.Services[i].Startup == slowest || !l.hasRunFor(pod, l.world.Services[i].Startup) {
			continue
		}
		if pod.Status.ContainerStatuses[0].State.Running == nil {
			continue // It has been killed, and the kubelet restarts it.
		}
		pod = pod.DeepCopy()
		for j, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
				pod.Status.Conditions[j] = corev1.PodCondition{
					Type: condition.Type, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(l.cluster.Clock().Now()),
				}
			}
		}
		pod.Status.ContainerStatuses[0].Ready = true
		if _, err := l.cluster.Client().CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("starting %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (l *workloads) hasRunFor(pod *corev1.Pod, d time.Duration) bool {
	return pod.DeletionTimestamp == nil && pod.Status.StartTime != nil && l.cluster.Clock().Since(pod.Status.StartTime.Time) >= d
}

// runJob stands in for the CronJob and Job controllers, which the fake cluster lacks.
func (l *workloads) runJob(ctx context.Context, i, step int, pods []*corev1.Pod) error {
	job := &l.world.CronJobs[i]
	if l.unfinished[i] == 0 && !job.Schedule.Has(step) {
		return nil
	}
	client := l.cluster.Client().CoreV1().Pods(metav1.NamespaceDefault)
	active := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.Labels[appLabel] != job.Name || pod.DeletionTimestamp != nil
	})
	running := len(active)
	for _, pod := range active {
		if l.hasRunFor(pod, job.Duration) {
			if err := client.Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
				return fmt.Errorf("ending %s: %w", pod.Name, err)
			}
			running--
			l.unfinished[i]--
		}
	}
	if l.unfinished[i] == 0 && job.Schedule.Has(step) {
		l.unfinished[i] = job.Replicas
	}
	owner := &metav1.ObjectMeta{Name: job.Name, UID: types.UID("job-" + job.Name)}
	for range l.unfinished[i] - running {
		l.jobPods++
		pod := fake.Pod(job.Name, milli(job.CPU), mebi(job.Memory))
		pod.Name = fmt.Sprintf("%s.%d", job.Name, l.jobPods)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, batchv1.SchemeGroupVersion.WithKind("Job"))}
		if _, err := client.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("starting %s: %w", pod.Name, err)
		}
	}
	return nil
}
