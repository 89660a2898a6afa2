package fit_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

func newPod(cpu string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "red", Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts("cpu", cpu, "memory", "1Gi")}}}},
	}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

var template = nodegroup.Template{
	Allocatable:  amounts("cpu", "4", "memory", "8Gi", "pods", "110"),
	Labels:       map[string]string{zone: "b"},
	VolumeLimits: map[string]int{driver: 3},
}

func webPods() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
}

func avoidWeb(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: webPods()}},
	}}
}

func spreadWeb(taints corev1.NodeInclusionPolicy) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: webPods(), NodeTaintsPolicy: &taints,
		}}
	}
}

func running(cpu string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &corev1.ResourceRequirements{Requests: amounts("cpu", cpu, "memory", "1Gi")}}}
	}
}

func TestEqualPodsShareAShape(t *testing.T) {
	shapes := fit.NewShapes()
	shape := shapes.Of(newPod("1"))
	twin := newPod("1000m", running("1"), func(pod *corev1.Pod) { pod.Name, pod.Spec.NodeName = "twin", "somewhere" })
	assert.Same(t, shape, shapes.Of(twin))
	assert.Same(t, shape, shapes.OfTemplate("red", templateOf(twin)))
	assert.Same(t, shape, shapes.WithMilliCPU(shapes.Of(newPod("2")), 1000))
	assert.Zero(t, testing.AllocsPerRun(10, func() { shapes.Of(twin) }))
}

func TestSharingShapesNeverChangesAVerdict(t *testing.T) {
	w, shared := newWalk(1), fit.NewShapes()
	for range 30 {
		w.step()
	}
	for i := range 3000 {
		pod := w.pod()
		interned, alone := shared.Of(pod), fit.NewShapes().Of(pod)
		for _, node := range w.nodes {
			require.Equal(t, w.snapshot.Room(node.live, alone), w.snapshot.Room(node.live, interned), "pod %d", i)
		}
	}
}

func TestRequests(t *testing.T) {
	initial := func(cpu string, policy *corev1.ContainerRestartPolicy) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers,
				corev1.Container{RestartPolicy: policy, Resources: corev1.ResourceRequirements{Requests: amounts("cpu", cpu)}})
		}
	}
	always := new(corev1.ContainerRestartPolicyAlways)
	shapes := fit.NewShapes()
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want int64
	}{
		"larger init container": {newPod("1", initial("2", nil)), 2000},
		"sidecar":               {newPod("1", initial("2", always)), 3000},
		"init after sidecar":    {newPod("1", initial("1", always), initial("3", nil)), 4000},
		"overhead":              {newPod("1", func(p *corev1.Pod) { p.Spec.Overhead = amounts("cpu", "250m") }), 1250},
		"pod level":             {newPod("1", func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Requests: amounts("cpu", "3")} }), 3000},
		"shrinking":             {newPod("1", running("2")), 2000},
		"growing":               {newPod("3", running("2")), 3000},
		"growth that is refused": {newPod("3", running("2"), func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
		}), 2000},
	} {
		assert.Equal(t, test.want, shapes.Of(test.pod).Requests().MilliCPU, name)
	}
}

func TestOddPodsFitNowhereAndSayWhy(t *testing.T) {
	for want, pod := range map[string]*corev1.Pod{
		"insufficient cpu":        newPod("9E"),
		"dynamic resource claims": newPod("1", func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }),
		"does not exist":          newPod("1", func(p *corev1.Pod) { mount(p, "missing") }),
		"cannot be used on":       newPod("1", func(p *corev1.Pod) { mount(p, "data-0") }),
		"is invalid": newPod("1", spreadWeb(corev1.NodeInclusionPolicyIgnore), func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels["not a key"] = "x"
		}),
	} {
		snapshot, shape := fit.NewSnapshot(clusterOf()), fit.NewShapes().Of(pod)
		node := snapshot.AddTemplate("new", template)
		assert.Zero(t, snapshot.Room(node, shape), want)
		assert.Contains(t, snapshot.Why(node, shape), want)
	}
}

func TestANewNodeGetsTheDaemonSetsThatWantIt(t *testing.T) {
	shapes := fit.NewShapes()
	daemon := func(pod *corev1.Pod, observed *fit.Shape) *fit.Shape {
		return shapes.OfDaemonSet(&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: *templateOf(pod)}}, observed)
	}
	snapshot := fit.NewSnapshot(fit.Cluster{DaemonSets: []*fit.Shape{
		daemon(newPod("100m"), shapes.Of(newPod("150m"))),
		daemon(newPod("0", func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: amounts("cpu", "200m")}
		}), nil),
		daemon(newPod("1", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{zone: "a"} }), nil),
		daemon(newPod("64"), nil),
	}})
	node := snapshot.AddTemplate("new", template)
	assert.Equal(t, fit.Resources{MilliCPU: 350, Memory: 1 << 30, Pods: 2}, node.Requested())
	assert.Equal(t, 3, snapshot.Room(node, shapes.Of(newPod("1"))))
	assert.Equal(t, 7, snapshot.RoomIgnoringCPU(node, shapes.Of(newPod("1"))))
}

func TestAntiAffinityWorksBothWays(t *testing.T) {
	shapes := fit.NewShapes()
	web, loner := shapes.Of(newPod("1")), shapes.Of(newPod("1", avoidWeb, func(p *corev1.Pod) { p.Labels = nil }))
	for _, pair := range [][2]*fit.Shape{{web, loner}, {loner, web}} {
		snapshot := fit.NewSnapshot(fit.Cluster{})
		first, second := snapshot.AddTemplate("first", template), snapshot.AddTemplate("second", template)
		snapshot.Place(first, pair[0], 1)
		assert.Contains(t, snapshot.Why(first, pair[1]), "anti-affinity")
		assert.Equal(t, 4, snapshot.Room(second, pair[1]))
	}
}

func TestADrainedNodeStillCountsForSpreadUnlessTaintsAreHonoured(t *testing.T) {
	for policy, wantLeft := range map[corev1.NodeInclusionPolicy]int{corev1.NodeInclusionPolicyIgnore: 2, corev1.NodeInclusionPolicyHonor: 0} {
		snapshot, shape := fit.NewSnapshot(fit.Cluster{}), fit.NewShapes().Of(newPod("100m", spreadWeb(policy)))
		nodes := []*fit.Node{snapshot.AddTemplate("a", template), snapshot.AddTemplate("b", template), snapshot.AddTemplate("c", template)}
		placed, _ := snapshot.Schedule(shape, 6, nodes)
		require.Equal(t, []fit.Placement{{nodes[0], 2}, {nodes[1], 2}, {nodes[2], 2}}, placed)

		snapshot.Taint(nodes[0], corev1.Taint{Key: "draining", Effect: corev1.TaintEffectNoSchedule})
		snapshot.Remove(nodes[0], shape, 2)
		_, left := snapshot.Schedule(shape, 2, nodes)
		assert.Equal(t, wantLeft, left, policy)
	}
}

func TestVolumeSlots(t *testing.T) {
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "block", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	snapshot, shapes := fit.NewSnapshot(clusterOf(class)), fit.NewShapes()
	node := snapshot.AddTemplate("new", template)
	scratch := shapes.OfTemplate("red", templateOf(newPod("100m", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}}}}}
	})))
	assert.Equal(t, 3, snapshot.Room(node, scratch), "each pod has a volume of its own")

	shared := shapes.Of(newPod("100m", func(p *corev1.Pod) { mount(p, "data-3") }))
	snapshot.Place(node, shared, 2)
	assert.Equal(t, 2, snapshot.Room(node, scratch), "a shared volume takes one slot")

	snapshot.Place(node, scratch, 2)
	assert.True(t, snapshot.Fits(node, shared))
	assert.Contains(t, snapshot.Why(node, shapes.Of(newPod("100m", func(p *corev1.Pod) { mount(p, "data-4") }))), "attach no more")
}

func TestALocalClaimFitsOnlyBesideAFreeVolume(t *testing.T) {
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "local"},
		Provisioner: "kubernetes.io/no-provisioner", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	pv, pvc := boundVolume("red", 99)
	pv.Spec.StorageClassName, pv.Status.Phase = class.Name, corev1.VolumeAvailable
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodesWith(corev1.LabelHostname, corev1.NodeSelectorOpIn, "old")}
	pvc.Spec.StorageClassName, pvc.Spec.VolumeName = &class.Name, ""
	snapshot := fit.NewSnapshot(clusterOf(class, pv, pvc))
	shape := fit.NewShapes().Of(newPod("1", func(p *corev1.Pod) { mount(p, pvc.Name) }))
	assert.True(t, snapshot.Fits(snapshot.AddTemplate("old", template), shape))
	assert.False(t, snapshot.Fits(snapshot.AddTemplate("new", template), shape))
}

func BenchmarkShapeOfAKnownPod(b *testing.B) {
	shapes, pod := fit.NewShapes(), newPod("1", running("1"))
	shape := shapes.Of(pod)
	for b.Loop() {
		if shapes.Of(pod) != shape {
			b.Fatal("the shape changed")
		}
	}
}

func BenchmarkSnapshot(b *testing.B) {
	for _, size := range []struct{ nodes, podsEach int }{{10, 3}, {100, 40}, {1000, 40}} {
		b.Run(fmt.Sprintf("%d-nodes-%d-pods", size.nodes, size.nodes*size.podsEach), func(b *testing.B) {
			var workloads []*fit.Shape
			for i, shapes := 0, fit.NewShapes(); i < size.nodes; i++ {
				workloads = append(workloads, shapes.Of(newPod("100m", func(p *corev1.Pod) { p.Labels["app"] = fmt.Sprint(i) })))
			}
			object := &corev1.Node{Status: corev1.NodeStatus{Allocatable: template.Allocatable}}
			b.ReportAllocs()
			var node *fit.Node
			for b.Loop() {
				snapshot := fit.NewSnapshot(fit.Cluster{})
				for i := range size.nodes {
					node = snapshot.AddNode(object)
					for j := range size.podsEach {
						snapshot.Place(node, workloads[(i+j)%len(workloads)], 1)
					}
				}
			}
			require.EqualValues(b, size.podsEach, node.Requested().Pods)
		})
	}
}
