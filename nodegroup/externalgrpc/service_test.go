package externalgrpc_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	small = "g6-standard-2"
	gpu   = "g1-gpu-rtx6000-1"
)

var empty = &emptypb.Empty{}

// rig serves a cluster with a small group of one, an empty GPU group, and a pool of two that is not managed.
type rig struct {
	protocol.CloudProviderClient
	t       *testing.T
	ctx     context.Context
	clock   *fake.Clock
	cloud   *fake.LKE
	address string
}

func newRig(t *testing.T, opts externalgrpc.Options) *rig {
	return newRigWith(t, opts, lke.Config{Groups: map[string]lke.GroupConfig{gpu: {
		Limits: nodegroup.Limits{Max: 3},
		Labels: map[string]string{"gpu": "rtx6000"},
		Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
	}}})
}

func newRigWith(t *testing.T, opts externalgrpc.Options, config lke.Config) *rig {
	r := &rig{t: t, ctx: t.Context(), clock: fake.NewClock()}
	r.cloud = fake.NewLKE(fake.LKEOptions{Clock: r.clock})
	r.cloud.AddPool(pool.Spec{Type: small})
	r.cloud.AddPool(pool.Spec{Type: small, Count: 2})
	provider, err := r.cloud.Provider(config)
	require.NoError(t, err)
	server, err := externalgrpc.Listen("127.0.0.1:0", provider, opts)
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- server.Start(r.ctx) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	r.address = server.Addr().String()
	r.CloudProviderClient = protocol.NewCloudProviderClient(r.dial(insecure.NewCredentials()))
	return r
}

func (r *rig) dial(creds credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(r.address, grpc.WithTransportCredentials(creds))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

// ok returns the reply of a call that must succeed.
func ok[T any](reply T, err error) T {
	if err != nil {
		panic(err)
	}
	return reply
}

func code[T any](_ T, err error) codes.Code { return status.Code(err) }

func (r *rig) node(index int) *protocol.Node {
	node := r.cloud.Machines()[index].Node()
	return &protocol.Node{ProviderId: node.Spec.ProviderID, Name: node.Name, Labels: node.Labels}
}

func (r *rig) groupOf(node *protocol.Node) string {
	return ok(r.NodeGroupForNode(r.ctx, &protocol.NodeQuery{Node: node})).GetGroup().GetId()
}

func (r *rig) instances(group string) []*protocol.Instance {
	instances := ok(r.NodeGroupNodes(r.ctx, &protocol.GroupQuery{Id: group})).GetInstances()
	require.Len(r.t, instances, int(ok(r.NodeGroupTargetSize(r.ctx, &protocol.GroupQuery{Id: group})).GetSize()))
	return instances
}

func (r *rig) resize(group string, delta int32) codes.Code {
	if delta < 0 {
		return code(r.NodeGroupDecreaseTargetSize(r.ctx, &protocol.Resize{Id: group, Delta: delta}))
	}
	return code(r.NodeGroupIncreaseSize(r.ctx, &protocol.Resize{Id: group, Delta: delta}))
}

func (r *rig) delete(group string, nodes ...*protocol.Node) codes.Code {
	return code(r.NodeGroupDeleteNodes(r.ctx, &protocol.Deletion{Id: group, Nodes: nodes}))
}

func TestUpAndDown(t *testing.T) {
	r := newRig(t, externalgrpc.Options{})
	require.Equal(t, codes.OK, r.resize(gpu, 3))
	ordered := r.instances(gpu)
	require.Len(t, ordered, 3)
	require.Equal(t, protocol.Instance_STATE_CREATING, ordered[0].GetStatus().GetState())

	// The caller names an instance that has no Node by its ID alone.
	unregistered := &protocol.Node{ProviderId: ordered[0].GetId(), Name: ordered[0].GetId()}
	require.Equal(t, gpu, r.groupOf(unregistered))
	require.Equal(t, codes.OK, r.delete(gpu, unregistered))
	require.Equal(t, codes.OK, r.resize(gpu, -1))
	require.Equal(t, ordered[1].GetId(), r.instances(gpu)[0].GetId())

	r.clock.Step(150 * time.Second)
	require.Empty(t, r.node(3).GetProviderId())
	require.Equal(t, gpu, r.groupOf(r.node(3)), "a node that is still registering")
	r.clock.Step(time.Minute)
	ok(r.Refresh(r.ctx, empty))
	running := r.instances(gpu)[0]
	require.Equal(t, r.node(3).GetProviderId(), running.GetId())
	require.Equal(t, protocol.Instance_STATE_RUNNING, running.GetStatus().GetState())
	require.Equal(t, codes.FailedPrecondition, r.resize(gpu, -1), "a decrease never deletes a node")

	require.Equal(t, codes.OK, r.delete(gpu, r.node(3)))
	require.Empty(t, r.instances(gpu))
	require.Len(t, r.instances(small), 1)
	require.Len(t, r.cloud.Pools(), 2)
}

func (r *rig) template(group string) (node corev1.Node) {
	require.NoError(r.t, node.Unmarshal(ok(r.NodeGroupTemplateNodeInfo(r.ctx, &protocol.GroupQuery{Id: group})).GetNode()))
	return node
}

func TestAnAdoptedPoolUpAndDown(t *testing.T) {
	const adopted = "pool-102"
	r := newRigWith(t, externalgrpc.Options{}, lke.Config{AdoptedPools: []int{102}})
	require.Equal(t, adopted, r.groupOf(r.node(1)))
	require.Equal(t, "102", r.template(adopted).Labels["lke.linode.com/pool-id"])
	require.Equal(t, codes.OK, r.resize(adopted, 2))
	require.Equal(t, codes.OK, r.resize(adopted, -1), "a node that has no machine yet")
	require.Len(t, r.instances(adopted), 3)

	r.clock.Step(5 * time.Minute)
	ok(r.Refresh(r.ctx, empty))
	kept := r.node(2)
	require.Equal(t, codes.NotFound, r.delete(adopted, r.node(0)))
	require.Equal(t, codes.OK, r.delete(adopted, r.node(1), r.node(3)))
	require.Equal(t, codes.FailedPrecondition, r.delete(adopted, kept), "the pool's last node")
	require.Equal(t, kept.GetProviderId(), r.instances(adopted)[0].GetId())
	require.Len(t, r.cloud.Machines(), 2)
	require.Equal(t, 1, r.cloud.Requests(fake.LKEUpdatePool))
}

func TestRolesAndNamedGroupsUpAndDown(t *testing.T) {
	taints := func(key string) []corev1.Taint {
		return []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
	r := newRigWith(t, externalgrpc.Options{}, lke.Config{Groups: map[string]lke.GroupConfig{"batch": {Type: small, Taints: taints("batch")}}})
	r.cloud.AddPool(pool.Spec{Type: small, Taints: taints("role")})
	role := r.groupOf(r.node(3))
	require.Equal(t, codes.OK, r.delete(role, r.node(3)))
	for group, key := range map[string]string{role: "role", "batch": "batch"} {
		ok(r.Refresh(r.ctx, empty))
		require.Equal(t, taints(key), r.template(group).Spec.Taints)
		require.Equal(t, codes.OK, r.resize(group, 1))
		r.clock.Step(5 * time.Minute)
		require.Equal(t, taints(key), r.cloud.Machines()[3].Node().Spec.Taints)
		require.Equal(t, codes.OK, r.delete(group, r.node(3)))
	}
	require.Len(t, r.instances(small), 1)
}

func TestQuestionsAreAnsweredFromMemory(t *testing.T) {
	r := newRig(t, externalgrpc.Options{GPULabel: "gpu"})
	ok(r.Refresh(r.ctx, empty))
	before := r.cloud.Requests(fake.LKEAnyCall)
	groups := ok(r.NodeGroups(r.ctx, empty)).GetGroups()
	require.Len(t, groups, 2)
	require.Equal(t, []int32{0, 3, 1, 254}, []int32{groups[0].GetMinSize(), groups[0].GetMaxSize(), groups[1].GetMinSize(), groups[1].GetMaxSize()})
	require.Equal(t, small, r.groupOf(r.node(0)))
	require.Empty(t, r.groupOf(r.node(1)), "its pool is ignored")
	require.Empty(t, r.groupOf(&protocol.Node{ProviderId: "aws:///i-1"}))
	require.Empty(t, r.groupOf(nil))
	require.Equal(t, "gpu", ok(r.GPULabel(r.ctx, empty)).GetLabel())
	require.Contains(t, ok(r.GetAvailableGPUTypes(r.ctx, empty)).GetTypes(), "rtx6000")
	require.Equal(t, codes.Unimplemented, code(r.NodeGroupGetOptions(r.ctx, &protocol.GroupQuery{Id: small})))
	require.Equal(t, codes.OK, code(r.Cleanup(r.ctx, empty)))
	require.Equal(t, before, r.cloud.Requests(fake.LKEAnyCall))
}

func TestRefusals(t *testing.T) {
	r := newRig(t, externalgrpc.Options{})
	r.cloud.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(500))
	require.Equal(t, codes.Unavailable, code(r.NodeGroups(r.ctx, empty)), "and not an empty list")
	require.Equal(t, codes.Unavailable, code(r.Refresh(r.ctx, empty)))
	r.cloud.Heal()

	require.Equal(t, codes.NotFound, r.resize("other", 1))
	require.Equal(t, codes.InvalidArgument, r.resize(gpu, 0))
	require.Equal(t, codes.InvalidArgument, code(r.NodeGroupDecreaseTargetSize(r.ctx, &protocol.Resize{Id: gpu, Delta: 1})))
	require.Equal(t, codes.FailedPrecondition, r.resize(gpu, 4))
	r.cloud.SetSoldOut(gpu, true)
	require.Equal(t, codes.ResourceExhausted, r.resize(gpu, 1))
	require.Equal(t, codes.NotFound, r.delete(gpu, r.node(0)))
	require.Equal(t, codes.NotFound, r.delete(small, r.node(0), r.node(1)))
	r.cloud.UpdatePool(r.cloud.Pools()[0].ID, func(p *pool.Pool) { p.Count = 2 })
	require.Equal(t, codes.FailedPrecondition, r.delete(small, r.node(0)))
	require.Len(t, r.cloud.Pools(), 2)
}

func TestAPurchaseOutlivesItsCaller(t *testing.T) {
	r := newRig(t, externalgrpc.Options{})
	ctx, giveUp := context.WithCancel(r.ctx)
	gone := make(chan struct{})
	r.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			giveUp()
			<-gone
		}
		return fake.LKEFault{}
	})
	require.Equal(t, codes.Canceled, code(r.NodeGroupIncreaseSize(ctx, &protocol.Resize{Id: gpu, Delta: 3})))
	// A later call on the same connection shows that the server has seen the cancellation.
	ok(r.Cleanup(r.ctx, empty))
	close(gone)
	require.Eventually(t, func() bool { return len(r.cloud.Pools()) == 5 }, 30*time.Second, time.Millisecond)
}

func TestTemplatesAndPrices(t *testing.T) {
	r := newRig(t, externalgrpc.Options{})
	template := ok(r.NodeGroupTemplateNodeInfo(r.ctx, &protocol.GroupQuery{Id: gpu}))
	require.Equal(t, template.GetNode(), template.GetLegacyNode())
	var node corev1.Node
	require.NoError(t, node.Unmarshal(template.GetNode()))
	require.EqualValues(t, 1, node.Status.Allocatable.Name("nvidia.com/gpu", "").Value())
	require.Equal(t, "gpu", node.Spec.Taints[0].Key)
	require.Equal(t, node.Name, node.Labels[corev1.LabelHostname])

	start, end := timestamppb.New(r.clock.Now()), timestamppb.New(r.clock.Now().Add(2*time.Hour))
	for _, c := range []struct {
		node *protocol.Node
		want float64
	}{{r.node(0), 0.072}, {r.node(1), 0.072}, {&protocol.Node{Name: "renamed", Annotations: node.Annotations}, 3}} {
		require.Equal(t, c.want, ok(r.PricingNodePrice(r.ctx, &protocol.NodePriceQuery{Node: c.node, Start: start, End: end})).GetDollars())
		require.Equal(t, c.want, ok(r.PricingNodePrice(r.ctx, &protocol.NodePriceQuery{Node: c.node, LegacyStart: start, LegacyEnd: end})).GetDollars())
	}
	require.Equal(t, codes.NotFound, code(r.PricingNodePrice(r.ctx, &protocol.NodePriceQuery{Start: start, End: end})))
	require.Equal(t, codes.InvalidArgument, code(r.PricingNodePrice(r.ctx, &protocol.NodePriceQuery{Node: r.node(0), Start: end, End: start})))

	pod := func(name corev1.ResourceName) []byte {
		requests := corev1.ResourceList{name: resource.MustParse("1")}
		return ok((&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}).Marshal())
	}
	require.Equal(t, 0.036, ok(r.PricingPodPrice(r.ctx, &protocol.PodPriceQuery{Pod: pod("cpu"), Start: start, End: end})).GetDollars())
	require.Equal(t, 3.0, ok(r.PricingPodPrice(r.ctx, &protocol.PodPriceQuery{LegacyPod: pod("nvidia.com/gpu"), LegacyStart: start, LegacyEnd: end})).GetDollars())
	require.Equal(t, codes.NotFound, code(r.PricingPodPrice(r.ctx, &protocol.PodPriceQuery{Pod: pod("example.com/none"), Start: start, End: end})))
	require.Equal(t, codes.InvalidArgument, code(r.PricingPodPrice(r.ctx, &protocol.PodPriceQuery{Pod: []byte{0xff}, Start: start, End: end})))
}

func TestNoOtherPackageLinksGRPC(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = "../.."
	output, err := list.Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(output)) {
		if names := strings.Fields(line); slices.Contains(names, "google.golang.org/grpc") {
			linking = append(linking, strings.TrimPrefix(names[0], "github.com/trimtab-go/trimtab/"))
		}
	}
	require.Equal(t, []string{
		"actuator/idoplugin", "actuator/idoplugin/internal/protocol", "examples/externalgrpc", "examples/intent-controller",
		"nodegroup/externalgrpc", "nodegroup/externalgrpc/app", "nodegroup/externalgrpc/internal/protocol",
	}, linking)
}
