//go:build controlplane

package fit_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first random cluster")
	seeds     = flag.Uint64("seeds", 25, "how many random clusters to try")
)

const (
	shapesPerCluster = 14
	copiesPerShape   = 4
	patience         = time.Minute
	glance           = 50 * time.Millisecond
)

// rules are parts of the reasons that fit gives. Each must have been put to the test.
var rules = []string{
	"cordoned", "taint", "node selector", "host port", "insufficient cpu", "insufficient memory", "insufficient ephemeral-storage",
	"insufficient " + gpu, "limit of", "satisfies the pod's affinity", "the pod's anti-affinity", "another pod's anti-affinity",
	"too uneven", "lacks a label", "attach no more", "cannot be used on", "ReadWriteOncePod",
}

var (
	create = metav1.CreateOptions{}
	atOnce = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
)

// TestVerdictsMatchTheScheduler offers random pods to the real scheduler. Each prefers
// the nodes that fit refuses, so a wrong refusal shows as a pod bound there, and a
// wrong consent as a pod that stays pending.
func TestVerdictsMatchTheScheduler(t *testing.T) {
	config := controlplane.Start(t).Config
	config.WarningHandler = rest.NoWarnings{} // Random pods draw many.
	config.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(config)
	prepare(t, client)
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, client, seed, seen)
			for range shapesPerCluster {
				pod := w.randomPod()
				shape := w.admit(pod)
				for range copiesPerShape {
					if !w.offer(pod, shape) {
						break
					}
				}
			}
			w.offerUnboundVolume()
		})
	}
	t.Log(seen)
	for _, rule := range rules {
		assert.Positive(t, seen[rule], "no pod was refused for %q", rule)
	}
	t.Run("DaemonSets", func(t *testing.T) { compareDaemonSets(t, client) })
}

var zonedClass = &storagev1.StorageClass{
	ObjectMeta: metav1.ObjectMeta{Name: "zoned"}, Provisioner: driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	AllowedTopologies: []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zone, Values: []string{"a", "c"}}}}},
}

// made takes the results of a Create, and gives them to a function that fails the test on an error.
func made[T runtime.Object](object T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return object
	}
}

// trimmed is the object as the autoscaler's caches hold it.
func trimmed[T runtime.Object](t *testing.T, object T) T {
	result, err := kube.Trim(object.DeepCopyObject())
	require.NoError(t, err)
	return result.(T)
}

func prepare(t *testing.T, client kubernetes.Interface) {
	ctx, core := t.Context(), client.CoreV1()
	made(client.NodeV1().RuntimeClasses().Create(ctx, &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox", Overhead: &nodev1.Overhead{PodFixed: amounts("cpu", "750m", "memory", "512Mi")},
	}, create))(t)
	made(client.StorageV1().StorageClasses().Create(ctx, zonedClass, create))(t)
	for _, namespace := range namespaces {
		made(core.Namespaces().Create(ctx, namespace, create))(t)
		for i := range claimsPerNamespace {
			pv, pvc := boundVolume(namespace.Name, i)
			made(core.PersistentVolumes().Create(ctx, pv, create))(t)
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				pv, err := core.PersistentVolumes().Get(ctx, pv.Name, metav1.GetOptions{})
				require.NoError(t, err)
				assert.Equal(t, corev1.VolumeAvailable, pv.Status.Phase)
			}, patience, glance)
			made(core.PersistentVolumeClaims(namespace.Name).Create(ctx, pvc, create))(t)
		}
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		claims, err := core.PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		for _, pvc := range claims.Items {
			assert.Equal(t, corev1.ClaimBound, pvc.Status.Phase)
			_, err := core.ServiceAccounts(pvc.Namespace).Get(ctx, "default", metav1.GetOptions{})
			assert.NoError(t, err)
		}
	}, patience, glance)
}

// world is one random cluster, both real and as a snapshot.
type world struct {
	dice
	t        *testing.T
	client   kubernetes.Interface
	seed     uint64
	seen     map[string]int
	shapes   *fit.Shapes
	snapshot *fit.Snapshot
	nodes    []*fit.Node
	pods     int
	updates  watch.Interface
	unbound  *corev1.PersistentVolumeClaim
}

func newWorld(t *testing.T, client kubernetes.Interface, seed uint64, seen map[string]int) *world {
	ctx := t.Context()
	w := &world{dice: newDice(seed), t: t, client: client, seed: seed, seen: seen, shapes: fit.NewShapes()}
	for _, namespace := range namespaces {
		require.NoError(t, client.CoreV1().Pods(namespace.Name).DeleteCollection(ctx, atOnce, metav1.ListOptions{}))
	}
	require.NoError(t, client.CoreV1().Nodes().DeleteCollection(ctx, atOnce, metav1.ListOptions{}))

	_, w.unbound = boundVolume("red", 1000+int(seed))
	w.unbound.Spec.VolumeName, w.unbound.Spec.StorageClassName = "", &zonedClass.Name
	objects := []runtime.Object{zonedClass, made(client.CoreV1().PersistentVolumeClaims("red").Create(ctx, w.unbound, create))(t)}
	var nodes []*corev1.Node
	for i := range 2 + w.IntN(5) {
		node, csiNode := w.node(fmt.Sprintf("node-%d-%d", seed, i))
		objects = append(objects, made(client.StorageV1().CSINodes().Create(ctx, csiNode, create))(t))
		nodes = append(nodes, made(client.CoreV1().Nodes().Create(ctx, node, create))(t))
	}
	w.snapshot = fit.NewSnapshot(clusterOf(objects...))
	for _, node := range nodes {
		w.nodes = append(w.nodes, w.snapshot.AddNode(trimmed(t, node)))
	}
	for range 2 + w.IntN(5) {
		w.addResident()
	}
	var err error
	w.updates, err = client.CoreV1().Pods("").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	t.Cleanup(w.updates.Stop)
	return w
}

func (w *world) randomPod() *corev1.Pod {
	pod := w.pod()
	if w.percent(8) {
		pod.Spec.RuntimeClassName = new("sandbox")
	}
	return pod
}

func (w *world) create(pod *corev1.Pod) *corev1.Pod {
	w.pods++
	pod.Name = fmt.Sprintf("pod-%d-%d", w.seed, w.pods)
	return made(w.client.CoreV1().Pods(pod.Namespace).Create(w.t.Context(), pod, create))(w.t)
}

// addResident puts a pod on a node unasked. It may be shutting down, or in the middle of a resize.
func (w *world) addResident() {
	ctx, node, pod := w.t.Context(), oneOf(w.dice, w.nodes...), w.randomPod()
	pod.Spec.NodeName = node.Name()
	pod = w.create(pod)
	pods := w.client.CoreV1().Pods(pod.Namespace)
	switch roll := w.IntN(10); {
	case roll < 2:
		require.NoError(w.t, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(3600))}))
		pod = made(pods.Get(ctx, pod.Name, metav1.GetOptions{}))(w.t)
	case roll < 5:
		running(oneOf(w.dice, "50m", "1500m"))(pod)
		for _, c := range pod.Spec.InitContainers {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, corev1.ContainerStatus{Name: c.Name, Resources: &c.Resources})
		}
		if w.percent(40) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible}}
		}
		pod.ResourceVersion = "" // The real controllers may have written to it already.
		pod = made(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))(w.t)
	}
	w.snapshot.Place(node, w.shapes.Of(trimmed(w.t, pod)), 1)
}

// admit returns the shape of the pod as the API server would store it, and checks that its template fits alike.
func (w *world) admit(pod *corev1.Pod) *fit.Shape {
	pod.Name = "trial"
	admitted := made(w.client.CoreV1().Pods(pod.Namespace).Create(w.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(w.t)
	shape, fromTemplate := w.shapes.Of(trimmed(w.t, admitted)), w.shapes.OfTemplate(pod.Namespace, templateOf(pod))
	for _, node := range w.nodes {
		if pod.Spec.RuntimeClassName == nil && w.snapshot.Room(node, shape) != w.snapshot.Room(node, fromTemplate) {
			require.FailNow(w.t, "a template differs from its pod", show(admitted))
		}
	}
	return shape
}

// judge returns fit's reason for each node that it refuses, and a copy of the pod that prefers those nodes.
func (w *world) judge(pod *corev1.Pod, shape *fit.Shape) (map[string]fit.Reason, *corev1.Pod) {
	pod = pod.DeepCopy()
	refusals, refused := map[string]fit.Reason{}, []string{"none"}
	for _, node := range w.nodes {
		if !w.snapshot.Fits(node, shape) {
			refusals[node.Name()], refused = w.snapshot.Why(node, shape), append(refused, node.Name())
		}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{
		{Weight: 100, Preference: nodesWith(corev1.LabelHostname, corev1.NodeSelectorOpIn, refused...).NodeSelectorTerms[0]},
	}
	return refusals, pod
}

// offer reports whether the pod was bound.
func (w *world) offer(pod *corev1.Pod, shape *fit.Shape) bool {
	refusals, pod := w.judge(pod, shape)
	// The scheduler's caches may lag for a moment, but a real disagreement lasts.
	retry := time.NewTicker(time.Second)
	defer retry.Stop()
	for attempt := 1; ; attempt++ {
		created := w.create(pod)
		chosen, message := w.awaitVerdict(created)
		agreed := w.agree(chosen, refusals)
		if agreed && chosen != "" {
			w.snapshot.Place(w.nodes[slices.IndexFunc(w.nodes, func(n *fit.Node) bool { return n.Name() == chosen })], shape, 1)
			return true
		}
		require.NoError(w.t, w.client.CoreV1().Pods(pod.Namespace).Delete(w.t.Context(), created.Name, atOnce))
		if agreed {
			return false
		}
		w.seen["second tries"]++
		require.Less(w.t, attempt, 3, "the scheduler chose %q (%s), but of %d nodes fit refuses %v:\n%s", chosen, message, len(w.nodes), refusals, show(created))
		<-retry.C
	}
}

func (w *world) agree(chosen string, refusals map[string]fit.Reason) bool {
	known := slices.ContainsFunc(w.nodes, func(n *fit.Node) bool { return n.Name() == chosen })
	if chosen == "" && len(refusals) < len(w.nodes) || chosen != "" && (!known || refusals[chosen] != "") {
		return false
	}
	w.seen["verdicts"]++
	for _, why := range refusals {
		for _, rule := range rules {
			if strings.Contains(string(why), rule) {
				w.seen[rule]++
			}
		}
	}
	return true
}

func (w *world) awaitVerdict(created *corev1.Pod) (node, message string) {
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			require.FailNow(w.t, "the scheduler gave no verdict", created.Name)
		case event := <-w.updates.ResultChan():
			pod, ok := event.Object.(*corev1.Pod)
			require.True(w.t, ok, "the watch ended: %v", event)
			if message := unschedulable(pod); pod.UID == created.UID && (pod.Spec.NodeName != "" || message != "") {
				return pod.Spec.NodeName, message
			}
		}
	}
}

func unschedulable(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	return ""
}

// offerUnboundVolume comes last: nothing provisions the volume, so the scheduler names its choice on the claim and waits for ever.
func (w *world) offerUnboundVolume() {
	pod := newPod("0", func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Affinity = "app", &corev1.Affinity{} })
	mount(pod, w.unbound.Name)
	refusals, pod := w.judge(pod, w.admit(pod))
	ctx, name, chosen := w.t.Context(), w.create(pod).Name, ""
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		pvc, err := w.client.CoreV1().PersistentVolumeClaims("red").Get(ctx, w.unbound.Name, metav1.GetOptions{})
		require.NoError(t, err)
		pod, err := w.client.CoreV1().Pods("red").Get(ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		chosen = pvc.Annotations[volumehelper.AnnSelectedNode]
		assert.True(t, chosen != "" || unschedulable(pod) != "")
	}, patience, glance)
	assert.True(w.t, w.agree(chosen, refusals), "the scheduler chose %q for an unbound volume, but of %d nodes fit refuses %v", chosen, len(w.nodes), refusals)
}

// compareDaemonSets checks which nodes get a pod from the real DaemonSet controller.
func compareDaemonSets(t *testing.T, client kubernetes.Interface) {
	ctx, d, shapes, snapshot := t.Context(), newDice(*firstSeed), fit.NewShapes(), fit.NewSnapshot(fit.Cluster{})
	require.NoError(t, client.CoreV1().Nodes().DeleteCollection(ctx, atOnce, metav1.ListOptions{}))
	var nodes []*fit.Node
	for i := range 8 {
		node, _ := d.node(fmt.Sprint("daemon-node-", i))
		if d.percent(50) {
			key := oneOf(d, corev1.TaintNodeDiskPressure, corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable)
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		nodes = append(nodes, snapshot.AddNode(made(client.CoreV1().Nodes().Create(ctx, node, create))(t)))
	}
	var want []string
	for i := range 12 {
		pod := newPod("0", func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Affinity = "app", &corev1.Affinity{} })
		pod.Labels["app"], pod.Spec.HostNetwork = fmt.Sprint("daemon-", i), d.percent(40)
		d.addNodeRules(&pod.Spec)
		daemonSet := made(client.AppsV1().DaemonSets(metav1.NamespaceDefault).Create(ctx, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Labels["app"]},
			Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: *templateOf(pod)},
		}, create))(t)
		for _, node := range nodes {
			if node.Runs(shapes.OfDaemonSet(trimmed(t, daemonSet), nil)) {
				want = append(want, daemonSet.Name+" on "+node.Name())
			}
		}
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		pods, err := client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		var got []string
		for _, pod := range pods.Items {
			target := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
			got = append(got, pod.Labels["app"]+" on "+target)
		}
		assert.ElementsMatch(t, want, got)
		daemonSets, err := client.AppsV1().DaemonSets(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		desired := 0
		for _, daemonSet := range daemonSets.Items {
			assert.Equal(t, daemonSet.Generation, daemonSet.Status.ObservedGeneration)
			desired += int(daemonSet.Status.DesiredNumberScheduled)
		}
		assert.Len(t, want, desired)
	}, patience, 4*glance)
}

func show(pod *corev1.Pod) string {
	pod = pod.DeepCopy()
	pod.ManagedFields = nil
	text, _ := yaml.Marshal(pod)
	return string(text)
}
