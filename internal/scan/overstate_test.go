package scan_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/demo"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/output"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

var batchTaint = []corev1.Taint{{Key: "team", Value: "batch", Effect: corev1.TaintEffectNoSchedule}}

func nodes(count int) pool.Spec { return pool.Spec{Type: nodeType, Count: count} }

// packedNodes is what the bill after packing alone pays for.
func packedNodes(r *scan.Result) float64 {
	return (r.Current.Dollars - r.Savings.Packing.Dollars) / nodePrice
}

// earlyAndLate returns the nodes with Trimtab in the middle of each half of the day.
func earlyAndLate(r *scan.Result) [2]float64 {
	return [2]float64{r.Proposed.Nodes[6*past.Hour], r.Proposed.Nodes[18*past.Hour]}
}

// minSizes returns those of the cloud-config, in the order of the pools.
func minSizes(t *testing.T, r *scan.Result) (sizes []int) {
	t.Setenv("LINODE_TOKEN", "token")
	dir := t.TempDir()
	require.NoError(t, output.WriteDir(dir, r, false))
	text, err := os.ReadFile(filepath.Join(dir, output.CloudConfigFile))
	require.NoError(t, err)
	config, err := lke.ParseConfig(text)
	require.NoError(t, err)
	for _, id := range config.AdoptedPools {
		sizes = append(sizes, config.Pools[id].Limits.Min)
	}
	return sizes
}

func TestPodsThatRequestTooLittleCountAtTheirUse(t *testing.T) {
	for name, c := range map[string][2]string{"no requests": {"", ""}, "token requests": {"10m", "32Mi"}} {
		s := newSite(nodes(8))
		s.Add(fake.Deployment("index", 6, c[0], c[1]))
		s.use["index"] = using(0.5, 5*gib)
		r := s.scan(t)
		requireGap(t, r, gap.LowRequests, "5120Mi")
		assert.InDelta(t, 6*nodePrice, r.Proposed.Dollars, 0.01, name)
		assert.InDelta(t, 6, packedNodes(r), 0.01, name)
		assert.Equal(t, []int{6}, minSizes(t, r), "the real autoscaler sees only the requests")
	}
}

func TestPodsOfUnknownNeedLetNoNodeGo(t *testing.T) {
	s := newSite(nodes(8))
	s.Add(rollout("index", 6, "", ""))
	r := s.scanWithoutUse(t)
	requireGap(t, r, gap.NoRequests, "default/index")
	assert.Equal(t, []int{8}, minSizes(t, r))
	var text strings.Builder
	require.NoError(t, output.Text(&text, r))
	assert.Contains(t, text.String(), "may be much less")
}

func TestJobsKeepTheirPoolAndTheirSize(t *testing.T) {
	s := newSite(nodes(3), pool.Spec{Type: nodeType, Count: 6, Taints: batchTaint})
	// The pod that a CronJob has left shows their size. Two do not fit on a node.
	ended := fake.Pod("report-29000000-x2k4p", "2500m", "1Gi")
	ended.OwnerReferences, ended.Status.Phase = ownedBy("batch/v1", "Job", "report-29000000"), corev1.PodSucceeded
	for _, node := range s.Nodes() {
		if len(node.Spec.Taints) > 0 {
			ended.Spec.NodeName = node.Name
			s.resources(past.RequestsQuery, node.Name, until(12, 2.5, 0), until(12, gib, 0))
		}
	}
	s.Add(ended, fake.Deployment("web", 2, "300m", "330Mi"))
	r := s.scan(t)
	requireGap(t, r, gap.OtherPods, "15 cores")
	assert.Equal(t, [2]float64{3 + 6, 3 + 2}, earlyAndLate(r))
	assert.Equal(t, []int{3, 2}, minSizes(t, r), "the pool for ordinary pods keeps most, though it is the smaller")
}

func TestVolumesAndPastReplicasOfAStatefulSetKeepNodes(t *testing.T) {
	s := newSite(nodes(8))
	s.addDatabase("shard", 32, "10m", "32Mi")
	s.use["shard"] = using(0.01, 30<<20)
	assert.InDelta(t, 5, packedNodes(s.scan(t)), 0.01, "a node takes 7 volumes")

	s = newSite(nodes(8))
	s.addDatabase("shard", 4, "3", "1Gi")
	s.hadReplicas("statefulset", "shard", until(12, 8, 4))
	assert.Equal(t, [2]float64{8, 4}, earlyAndLate(s.scanWithoutUse(t)))
}

func TestARolloutHasTheReplicasThatItsHPARecorded(t *testing.T) {
	s := newSite(nodes(8))
	hpa := demo.HPA("default", "web", 2, 10, 70)
	hpa.Spec.ScaleTargetRef.Kind = "Rollout"
	s.Add(rollout("web", 4, "3", "330Mi"), hpa)
	s.hadReplicas("horizontalpodautoscaler", "web", until(12, 8, 4))
	r := s.scanWithoutUse(t)
	web := row(t, r, "web")
	assert.InDelta(t, 6, web.Current.MeanReplicas, 0.01)
	assert.Equal(t, v1alpha1.TargetRef{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web"}, web.Intent.TargetRef)
	assert.Equal(t, [2]float64{8, 4}, earlyAndLate(r))
}

func TestNodesKeepTheirOwnTaintsAndOffer(t *testing.T) {
	edit := func(s *site, count int, change func(*corev1.Node)) {
		for _, node := range s.Nodes()[:count] {
			node = node.DeepCopy()
			change(node)
			s.Add(node)
		}
	}
	s := newSite(nodes(8))
	edit(s, 1, func(node *corev1.Node) { node.Spec.Taints = batchTaint })
	own := fake.Pod("own", "100m", "64Mi")
	own.Spec.NodeName = s.Nodes()[0].Name
	s.Add(own, fake.Deployment("web", 4, "3", "1Gi"))
	s.hadReplicas("deployment", "web", until(12, 1, 4))
	assert.Equal(t, [2]float64{4, 5}, earlyAndLate(s.scanWithoutUse(t)), "no pod of web goes to the tainted node")

	s = newSite(nodes(8))
	edit(s, 8, func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("3800m") })
	s.Add(fake.Deployment("web", 8, "2", "1Gi"))
	s.hadReplicas("deployment", "web", until(12, 1, 8))
	assert.Equal(t, [2]float64{3, 8}, earlyAndLate(s.scanWithoutUse(t)), "a node bought in the replay also holds only one pod")
}

func TestNodesWithNoPriceAreInNeitherBill(t *testing.T) {
	s := newSite(nodes(5), nodes(2))
	for _, node := range s.Nodes()[5:] {
		node = node.DeepCopy()
		node.Labels[corev1.LabelInstanceTypeStable] = "g9-new-4"
		s.Add(node)
	}
	office := fake.Node("office-1", "4", "8Gi")
	office.Labels[corev1.LabelTopologyRegion] = "br-gru"
	s.hadNode(s.Nodes()[6].Name+"0", 2)
	s.hadNode("office-2", 2)
	s.Add(office, fake.Deployment("web", 8, "3", "1Gi"))
	s.hadReplicas("deployment", "web", always(8))
	r := s.scanWithoutUse(t)
	requireGap(t, r, gap.UnpricedNode, "g9-new-4")
	assert.Equal(t, [2]float64{5 * nodePrice, 5 * nodePrice}, [2]float64{r.Current.Dollars, r.Proposed.Dollars})
	assert.Len(t, minSizes(t, r), 1)
}

func TestASavingThatWasMadeAlreadyIsDoubted(t *testing.T) {
	s := newSite(nodes(3))
	s.span = 3 * 24 * time.Hour
	s.Add(fake.Deployment("web", 2, "300m", "330Mi"))
	s.hadNode(s.Nodes()[0].Name+"0", 30)
	r := s.scanWithoutUse(t)
	requireGap(t, r, gap.ClusterShrank, "made already")
	assert.Positive(t, r.Savings.Packing.Dollars)
	assert.Equal(t, scan.Low, r.Proposed.Confidence)
}

func TestNoIntentFightsAnotherController(t *testing.T) {
	s := newSite(nodes(8))
	add := func(name string) *autoscalingv2.HorizontalPodAutoscaler {
		s.Add(fake.Deployment(name, 2, "1", "1Gi"))
		return demo.HPA("default", name, 2, 10, 70)
	}
	kedaCPU, kedaQueue, remade, memory := add("keda-cpu"), add("keda-queue"), add("remade"), add("memory")
	kedaCPU.OwnerReferences, kedaQueue.OwnerReferences = ownedBy("keda.sh/v1alpha1", "ScaledObject", "a"), ownedBy("keda.sh/v1alpha1", "ScaledObject", "b")
	kedaQueue.Spec.Metrics = []autoscalingv2.MetricSpec{{Type: autoscalingv2.ExternalMetricSourceType}}
	remade.OwnerReferences = ownedBy("example.com/v1", "Gateway", "edge")
	memory.Spec.Metrics[0].Resource.Name = corev1.ResourceMemory

	operated, ofOwner := fake.Deployment("operated", 2, "1", "1Gi"), demo.HPA("default", "app", 2, 10, 70)
	operated.OwnerReferences, ofOwner.Spec.ScaleTargetRef.Kind = ownedBy("example.com/v1", "WebApp", "app"), "WebApp"
	vertical, spare, system := fake.Deployment("vertical", 2, "1", "1Gi"), fake.Deployment("spare", 2, "1", "1Gi"), fake.Deployment("system", 2, "1", "1Gi")
	vertical.Spec.Template.Annotations = map[string]string{"vpaUpdates": "Pod resources updated by vertical"}
	spare.Spec.Template.Spec.Priority, system.Namespace = new(int32(-1)), "kube-system"
	s.Add(kedaCPU, kedaQueue, remade, memory, operated, ofOwner, vertical, spare, system, demo.HPA("kube-system", "system", 2, 10, 70), rollout("canary", 2, "1", "1Gi"))
	s.Add(fake.Deployment("idle", 1, "50m", "330Mi"))
	s.use["idle"] = using(0.002, 300<<20)
	r := s.scan(t)

	for name, want := range map[string]struct {
		objectives  int
		cpu, memory bool
		note        string
	}{
		"keda-cpu":   {1, false, true, "place of the ScaledObject a"},
		"keda-queue": {0, true, true, "keep its HPA"},
		"remade":     {0, false, true, "Gateway edge"},
		"memory":     {0, true, false, "keep its HPA"},
		"operated":   {0, false, true, "WebApp that owns it"},
		"vertical":   {note: "VerticalPodAutoscaler"},
		"spare":      {note: "negative priority"},
		"system":     {note: "kube-system"},
		"canary":     {note: "kind Rollout"},
	} {
		w := row(t, r, name)
		assert.True(t, slices.ContainsFunc(w.Notes, func(note string) bool { return strings.Contains(note, want.note) }), "%s: %v", name, w.Notes)
		assert.Equal(t, [2]bool{want.cpu, want.memory}, [2]bool{w.Proposed.Cores < w.Current.Cores, w.Proposed.Memory < w.Current.Memory}, name)
		if !want.cpu && !want.memory {
			assert.Nil(t, w.Intent, name)
		} else if assert.NotNil(t, w.Intent, name) {
			assert.Len(t, w.Intent.Objectives, want.objectives, name)
			assert.Equal(t, &v1alpha1.Sizing{CPU: want.cpu, Memory: want.memory}, w.Intent.Sizing, name)
		}
	}
	assert.Equal(t, 0.01, row(t, r, "idle").Proposed.Cores, "the floor is the controller's")
}
