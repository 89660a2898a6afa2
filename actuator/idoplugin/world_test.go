package idoplugin

import (
	"context"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

const cacheAnnotation = "example.com/cache"

var (
	speeds    = map[string]float64{"": 1, "large": 2}
	utilities = map[string]float64{"": 0, "large": 0.8}
)

// cachePlugin sets an annotation in the template of "web", as IDO's plug-in for RDT does.
type cachePlugin struct {
	protocol.UnimplementedActuatorPluginServer
	cluster  *fake.Cluster
	endpoint string
	stop     func()

	// With these set, NextState or Perform never replies, or Perform replies but does nothing.
	hangsOnNext, hangsOnPerform, idle atomic.Bool
	performs                          atomic.Int32
	lastQuestion                      atomic.Pointer[protocol.NextStateRequest]
	lastEffect                        atomic.Pointer[protocol.EffectRequest]
}

// serve starts the plug-in, on its earlier port if it had one.
func (p *cachePlugin) serve(t *testing.T, options ...grpc.ServerOption) {
	if p.endpoint == "" {
		p.endpoint = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", p.endpoint)
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	protocol.RegisterActuatorPluginServer(server, p)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	p.endpoint, p.stop = listener.Addr().String(), func() { server.Stop(); serving.Wait() }
	t.Cleanup(p.stop)
}

func (p *cachePlugin) NextState(stream grpc.BidiStreamingServer[protocol.NextStateRequest, protocol.NextStateReply]) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	if p.lastQuestion.Store(request); p.hangsOnNext.Load() {
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	present, size := request.State.Annotations[cacheAnnotation], "large"
	if present == size {
		size = ""
	}
	predicted := maps.Clone(request.State.Intent.Objectives)
	predicted["default/p95"] *= speeds[present] / speeds[size]
	return stream.Send(&protocol.NextStateReply{
		States:    []*protocol.State{{Intent: &protocol.Intent{Objectives: predicted}, Pods: request.State.Pods}},
		Utilities: []float64{utilities[size]},
		Actions:   []*protocol.Action{{Name: "cache", Properties: &protocol.Properties{Type: protocol.Properties_STRINGS, Strings: map[string]string{"size": size}}}},
	})
}

func (p *cachePlugin) Perform(ctx context.Context, request *protocol.PerformRequest) (*emptypb.Empty, error) {
	if p.performs.Add(1); p.hangsOnPerform.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if p.idle.Load() {
		return &emptypb.Empty{}, nil
	}
	patch := `{"spec":{"template":{"metadata":{"annotations":{"` + cacheAnnotation + `":"` + request.Plan[0].Properties.Strings["size"] + `"}}}}}`
	_, err := p.cluster.Client().AppsV1().Deployments("default").Patch(ctx, "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return &emptypb.Empty{}, err
}

func (p *cachePlugin) Effect(_ context.Context, request *protocol.EffectRequest) (*emptypb.Empty, error) {
	p.lastEffect.Store(request)
	return &emptypb.Empty{}, nil
}

// start runs a host until the returned function is called or the test ends.
func start(t *testing.T, options Options) (host *Host, stop func()) {
	options.Address = "127.0.0.1:0"
	host, err := Listen(options)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, host.Start(ctx)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return host, stop
}

// world has the service "web". At a load of 10, its objective takes 10 pods with no cache, and 5 with one. Only 8 are allowed.
type world struct {
	*fake.Cluster
	t       *testing.T
	plugin  *cachePlugin
	source  *fake.KPISource
	load    float64
	timeout time.Duration
	options controller.Options

	host     *Host
	stopHost func()
	loop     *controller.Controller
}

func newWorld(t *testing.T) *world {
	w := &world{Cluster: fake.NewCluster(fake.ClusterOptions{}), t: t, source: fake.NewKPISource(), load: 10, timeout: time.Minute}
	web := fake.Intent("web", map[string]float64{"p95": 200})
	web.Spec.Limits.MaxReplicas = new(int32(8))
	w.Add(fake.Node("node", "16", "16Gi"), fake.Deployment("web", 2, "", "128Mi"), fake.Profile("p95", kpi.Latency), web)
	w.source.SetFunc("p95", func(kpi.Workload) float64 { return w.p95() })
	w.plugin = &cachePlugin{cluster: w.Cluster}
	w.plugin.serve(t)
	return w
}

func (w *world) p95() float64 {
	var speed float64
	for _, pod := range w.ReadyPods("web") {
		speed += speeds[pod.Annotations[cacheAnnotation]]
	}
	return 200 * w.load / speed
}

// restart replaces the controller's process. The plug-in does not register with it.
func (w *world) restart() {
	if w.loop != nil {
		require.NoError(w.t, w.loop.Stop(w.t.Context()))
		w.stopHost()
	}
	w.host, w.stopHost = start(w.t, Options{Plugins: []Plugin{{"cache", w.plugin.endpoint}}, Timeout: w.timeout})
	actuators := append(actuator.Defaults(w.Client()), w.host.Actuators(w.Intents())...)
	w.options.Clock, w.options.Informers = w.Clock(), w.Informers()
	var err error
	w.loop, err = controller.New(w.Client(), w.Intents(), w.source, astar.New(actuators, astar.Options{}), actuators, w.options)
	require.NoError(w.t, err)
}

// run lets the plug-in answer between passes, unless it hangs.
func (w *world) run(d time.Duration) {
	if w.loop == nil {
		w.restart()
	}
	w.Advance(d, func() {
		require.NoError(w.t, w.loop.Step(w.t.Context()))
		if !w.plugin.hangsOnNext.Load() {
			drain(w.host.clients[0].questions)
		}
	})
}

// drain waits for the calls that are queued.
func drain(q *callQueue) {
	done := make(chan struct{})
	q.put(types.NamespacedName{}, func(context.Context) { close(done) })
	<-done
}

func (w *world) cache() string { return w.ReadyPods("web")[0].Annotations[cacheAnnotation] }

func (w *world) intent() *v1alpha1.Intent {
	object, err := w.Intents().Intents("default").Get(w.t.Context(), "web", metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

func (w *world) edit(change func(*v1alpha1.Intent)) {
	object := w.intent()
	change(object)
	_, err := w.Intents().Intents("default").Update(w.t.Context(), object, metav1.UpdateOptions{})
	require.NoError(w.t, err)
}
