package autoscaler_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

// world is an autoscaler on the fakes. It fails the test if a machine is deleted with pods on it.
type world struct {
	t        testing.TB
	ctx      context.Context
	cloud    *fake.LKE
	cluster  *fake.Cluster
	config   lke.Config
	options  autoscaler.Options
	registry *prometheus.Registry
	scaler   *autoscaler.Autoscaler // nil until it is first needed

	// names are by pool. Those that the autoscaler buys are new1, new2 and so on.
	names  map[int]string
	bought int
	// faulty lets scans fail.
	faulty bool
	// overrun lets machines be deleted with pods on them.
	overrun bool

	mu       sync.Mutex
	events   []string
	log      []string
	requests []fake.Request
}

func newWorld(t testing.TB, options fake.ClusterOptions) *world {
	options.Clock = fake.NewClock()
	options.LKE = fake.NewLKE(fake.LKEOptions{Clock: options.Clock})
	w := &world{
		t: t, cloud: options.LKE, cluster: fake.NewCluster(options), names: map[int]string{},
		config:  lke.Config{DefaultLimits: nodegroup.Limits{Min: 1, Max: 254}, Groups: map[string]lke.GroupConfig{}},
		options: autoscaler.Options{Workers: 1},
	}
	w.ctx = klog.NewContext(t.Context(), funcr.New(func(_, line string) { note(w, &w.log, w.stamp()+line) }, funcr.Options{Verbosity: 1}))
	w.cluster.Intercept(func(r fake.Request) error {
		note(w, &w.requests, r)
		return nil
	})
	w.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		for _, node := range w.deletedBy(call) {
			w.checkDrained(call.PoolID, node)
		}
		return fake.LKEFault{}
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the end of the log:\n" + strings.Join(w.log[max(len(w.log)-40, 0):], "\n"))
		}
	})
	return w
}

func note[T any](w *world, list *[]T, item T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, item)
}

func (w *world) now() time.Time { return w.cluster.Clock().Now() }

func (w *world) stamp() string { return w.now().Format("15:04:05 ") }

// deletedBy returns the nodes whose machines a call deletes.
func (w *world) deletedBy(call fake.LKECall) []*corev1.Node {
	if call.Op != fake.LKEDeletePool && call.Op != fake.LKEDeleteNode {
		return nil
	}
	return slices.DeleteFunc(w.nodesOf(call.PoolID), func(node *corev1.Node) bool { return !strings.HasSuffix(node.Name, call.NodeID) })
}

func (w *world) checkDrained(poolID int, node *corev1.Node) {
	if w.overrun || !cluster.IsReady(node) {
		return
	}
	assert.True(w.t, marks.HasTaint(node, marks.DrainTaint), "node %s was deleted without a drain", w.names[poolID])
	for _, pod := range w.cluster.Pods() {
		if pod.Spec.NodeName == node.Name && !census.IsDaemon(pod) && !census.IsFinished(pod) {
			w.t.Errorf("node %s was deleted with pod %s on it", w.names[poolID], pod.Name)
		}
	}
}

// recorder notes each Event as "object reason: message".
type recorder struct {
	record.EventRecorder
	*world
}

func (r recorder) Event(object runtime.Object, _, reason, message string) {
	name := "autoscaler"
	if accessor, err := meta.Accessor(object); err == nil {
		name = accessor.GetName()
	}
	note(r.world, &r.events, fmt.Sprintf("%s %s: %s", name, reason, message))
}

// autoscaler starts a process if none is running.
func (w *world) autoscaler() *autoscaler.Autoscaler {
	if w.scaler == nil {
		provider, err := w.cloud.Provider(w.config)
		require.NoError(w.t, err)
		w.registry = prometheus.NewRegistry()
		options := w.options
		options.Clock, options.Informers, options.Registerer, options.Recorder = w.cluster.Clock(), w.cluster.Informers(), w.registry, recorder{world: w}
		w.scaler, err = autoscaler.New(w.cluster.Client(), provider, options)
		require.NoError(w.t, err)
	}
	return w.scaler
}

func (w *world) kill() {
	w.scaler = nil
	w.cluster.ResetInformers()
}

func (w *world) scan() {
	if err := w.autoscaler().Scan(w.ctx); !w.faulty {
		require.NoError(w.t, err)
	}
	for _, p := range w.cloud.Pools() {
		if w.names[p.ID] == "" {
			w.bought++
			w.names[p.ID] = "new" + strconv.Itoa(w.bought)
		}
	}
}

func (w *world) run(d time.Duration) { w.cluster.Advance(d, w.scan) }

func (w *world) group(linodeType string, maximum int) {
	w.config.Groups[linodeType] = lke.GroupConfig{Limits: nodegroup.Limits{Max: maximum}}
}

func (w *world) addPool(name string, spec pool.Spec) {
	w.names[w.cloud.AddPool(spec).ID] = name
	w.cluster.Step()
}

func (w *world) poolID(name string) int {
	for id, known := range w.names {
		if known == name {
			return id
		}
	}
	w.t.Fatalf("there has never been a pool %s", name)
	return 0
}

func (w *world) instance(name string) nodegroup.InstanceID {
	return nodegroup.InstanceID(strconv.Itoa(w.poolID(name)))
}

func (w *world) nodesOf(poolID int) (nodes []*corev1.Node) {
	for _, m := range w.cloud.Machines() {
		if m.PoolID != poolID {
			continue
		}
		for _, node := range w.cluster.Nodes() {
			if node.Name == m.Name {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// nodeOf returns a pool's first node, or nil.
func (w *world) nodeOf(poolID int) *corev1.Node {
	if nodes := w.nodesOf(poolID); len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}

func (w *world) node(name string) *corev1.Node {
	node := w.nodeOf(w.poolID(name))
	require.NotNil(w.t, node, "pool %s has no node", name)
	return node
}

func (w *world) editNode(name string, edit func(*corev1.Node)) {
	node := w.node(name).DeepCopy()
	edit(node)
	w.cluster.Add(node)
}

// on has the pods that come of an action scheduled on the named nodes only.
func (w *world) on(names []string, action func()) {
	cordon := func(closed bool) {
		for _, node := range w.cluster.Nodes() {
			if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return w.node(name).Name == node.Name }) {
				node = node.DeepCopy()
				node.Spec.Unschedulable = closed
				w.cluster.Add(node)
			}
		}
	}
	cordon(true)
	action()
	w.cluster.Step()
	cordon(false)
}

func (w *world) hourlyCost() (cost float64) {
	plans := fake.LKEPlans()
	for _, m := range w.cloud.Machines() {
		cost += plans[slices.IndexFunc(plans, func(p pool.Plan) bool { return p.ID == m.Type })].Price.Hourly
	}
	return cost
}

func (w *world) count(pass func(fake.Request) bool) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		if pass(r) {
			count++
		}
	}
	return count
}

func isRead(r fake.Request) bool     { return r.Verb == "get" || r.Verb == "list" }
func isWrite(r fake.Request) bool    { return !isRead(r) && r.Verb != "watch" }
func isEviction(r fake.Request) bool { return r.Subresource == "eviction" }

func (w *world) configMap(name string) *corev1.ConfigMap {
	object, err := w.cluster.Client().CoreV1().ConfigMaps("kube-system").Get(w.ctx, name, metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

func (w *world) statusText() string { return w.configMap("cluster-autoscaler-status").Data["status"] }

type nodeStatus struct{ Name, Instance, Reason, Message string }

func (w *world) nodeStatus(name string) nodeStatus {
	var status struct{ Nodes []nodeStatus }
	require.NoError(w.t, yaml.Unmarshal([]byte(w.statusText()), &status))
	for _, n := range status.Nodes {
		if id, _ := strconv.Atoi(n.Instance); n.Name == name || w.names[id] == name {
			return n
		}
	}
	w.t.Fatalf("the status does not list %s:\n%s", name, w.statusText())
	return nodeStatus{}
}
