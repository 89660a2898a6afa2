package scan_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// nodeType has 4 cores and 8 GiB, for nodePrice a month.
	nodeType  = "g6-standard-4"
	nodePrice = 48.0
	gib       = 1 << 30
)

// site is a cluster that a test builds, and its Prometheus. Its nodes and pods were always as they are now, unless the test adds series.
type site struct {
	*fake.Cluster
	*fake.KPISource
	cloud *fake.LKE
	// span is how long the history is.
	span   time.Duration
	series []series
	// replicas are by workload. The history of requests follows them.
	replicas map[string]func(time.Duration) float64
	// use is that of each pod, by workload. Any other uses 300m and 300Mi.
	use map[string]kpi.UseSample
}

// series has its value by the time before now, and none where that is negative.
type series struct {
	query  string
	labels map[string]string
	value  func(age time.Duration) float64
}

func always(value float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return value }
}

// until has one value up to some hours ago, and another since.
func until(hours time.Duration, before, since float64) func(time.Duration) float64 {
	return func(age time.Duration) float64 {
		return map[bool]float64{true: before, false: since}[age >= hours*time.Hour]
	}
}

func newSite(pools ...pool.Spec) *site {
	s := &site{KPISource: fake.NewKPISource(), cloud: fake.NewLKE(fake.LKEOptions{Plans: prices.BuiltIn().Plans}), span: 25 * time.Hour}
	s.use, s.replicas = map[string]kpi.UseSample{}, map[string]func(time.Duration) float64{}
	s.Cluster = fake.NewCluster(fake.ClusterOptions{LKE: s.cloud})
	for _, spec := range pools {
		s.cloud.AddPool(spec)
	}
	s.Step()
	return s
}

func (s *site) resources(query, node string, cores, memory func(time.Duration) float64) {
	s.series = append(s.series,
		series{query, map[string]string{"node": node, "resource": "cpu"}, cores}, series{query, map[string]string{"node": node, "resource": "memory"}, memory})
}

// hadNode adds one of nodeType's size that went some hours ago.
func (s *site) hadNode(name string, hours time.Duration) {
	s.resources(past.NodesQuery, name, until(hours, 4, -1), until(hours, 7.7*gib, -1))
}

// hadReplicas takes the kind as kube-state-metrics' label for it.
func (s *site) hadReplicas(kind, name string, replicas func(time.Duration) float64) {
	s.series = append(s.series, series{past.ReplicasQuery, map[string]string{"namespace": "default", kind: name}, replicas})
	s.replicas[name] = replicas
}

// QueryRange adds up the series that have the same labels.
func (s *site) QueryRange(_ context.Context, query kpi.RangeQuery) (reply []kpi.RangeSeries, _ error) {
	index := map[string]int{}
	for at := query.Start; !at.After(query.End); at = at.Add(query.Step) {
		for _, each := range s.series {
			age := s.Clock().Now().Sub(at)
			if each.query != query.Name || age >= s.span || each.value(age) < 0 {
				continue
			}
			key := fmt.Sprint(each.labels)
			if _, found := index[key]; !found {
				index[key], reply = len(reply), append(reply, kpi.RangeSeries{Labels: each.labels})
			}
			points := &reply[index[key]].Points
			if len(*points) == 0 || !(*points)[len(*points)-1].Time.Equal(at) {
				*points = append(*points, kpi.Point{Time: at})
			}
			(*points)[len(*points)-1].Value += each.value(age)
		}
	}
	return reply, nil
}

func (s *site) input() *scan.Input {
	s.Step()
	for _, node := range s.Nodes() {
		s.resources(past.NodesQuery, node.Name, always(4), always(7.7*gib))
	}
	for _, pod := range s.Pods() {
		requested := always
		if replicas := s.replicas[pod.Labels["app"]]; replicas != nil {
			requested = func(now float64) func(time.Duration) float64 {
				return func(age time.Duration) float64 { return now * replicas(age) / replicas(0) }
			}
		}
		if cores, memory := inventory.Requests(&pod.Spec); pod.Status.Phase == corev1.PodRunning {
			s.resources(past.RequestsQuery, pod.Spec.NodeName, requested(cores), requested(memory))
		}
	}
	s.hadReplicas("deployment", "unused", always(0))
	s.SetHistory(func(w kpi.Workload, at time.Time) map[string]kpi.UseSample {
		use, given := s.use[w.Name]
		if !given {
			use = using(0.3, 300<<20)
		}
		if s.Clock().Now().Sub(at) >= s.span {
			return nil
		}
		return map[string]kpi.UseSample{"app": use}
	})
	return &scan.Input{Cluster: preset.Locator{Client: s.Client()}, Source: s, Prices: prices.BuiltIn(), Now: s.Clock().Now()}
}

func (s *site) scan(t *testing.T) *scan.Result { return run(t, s.input()) }

// scanWithoutUse leaves the pods at their size.
func (s *site) scanWithoutUse(t *testing.T) *scan.Result {
	in := s.input()
	s.SetHistory(nil)
	return run(t, in)
}

func using(cores, memory float64) kpi.UseSample {
	return kpi.UseSample{CPU: kpi.Known(cores), TotalCPU: kpi.Known(cores), Memory: kpi.Known(memory)}
}

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "gone", Controller: new(true)}}
}

// rollout returns the ReplicaSet of an Argo Rollout.
func rollout(name string, replicas int32, cpu, memory string) *appsv1.ReplicaSet {
	d := fake.Deployment(name, replicas, cpu, memory)
	set := &appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
	set.Name, set.OwnerReferences = name+"-5d8b9c7f64", ownedBy("argoproj.io/v1alpha1", "Rollout", name)
	return set
}

// addDatabase adds a StatefulSet whose pods each have a volume of Linode's.
func (s *site) addDatabase(name string, replicas int32, cpu, memory string) {
	s.Add(fake.StatefulSet(name, replicas, cpu, memory))
	s.Step()
	for _, pod := range s.ReadyPods(name) {
		pod, claim := pod.DeepCopy(), "data-"+pod.Name
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
		s.Add(pod,
			&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: claim}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: claim}},
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim}, Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "linodebs.csi.linode.com", VolumeHandle: claim},
			}}})
	}
}
