// Package plugin plans with one of IDO's plug-ins from another module. The plug-in
// writes the wire format itself, so it shares no generated code with the library.
package plugin

import (
	"context"
	"math"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/idoplugin"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

func nested(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(fields...))
}

func text(number protowire.Number, value string) []byte { return nested(number, []byte(value)) }

func double(number protowire.Number, value float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), math.Float64bits(value))
}

// message carries encoded fields as those that an empty message does not know.
func message(fields ...[]byte) *emptypb.Empty {
	m := &emptypb.Empty{}
	m.ProtoReflect().SetUnknown(slices.Concat(fields...))
	return m
}

// cachePlugin offers the action "enlarge", and predicts a p95 of 100 for it.
type cachePlugin struct {
	asked     chan struct{}
	performed chan []byte
}

func (p cachePlugin) handle(_ any, stream grpc.ServerStream) error {
	request := message()
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	switch method, _ := grpc.MethodFromServerStream(stream); method {
	case "/plugins.ActuatorPlugin/NextState":
		select {
		case p.asked <- struct{}{}:
		case <-stream.Context().Done():
		}
		state := nested(1, nested(1, nested(5, text(1, "default/p95"), double(2, 100))))
		return stream.SendMsg(message(state, double(2, 0.5), nested(3, text(1, "enlarge"))))
	case "/plugins.ActuatorPlugin/Perform":
		p.performed <- request.ProtoReflect().GetUnknown()
	}
	return stream.SendMsg(message())
}

func TestAListedPlugInRegistersAndIsUsed(t *testing.T) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	plugin := cachePlugin{asked: make(chan struct{}), performed: make(chan []byte, 1)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(plugin.handle))
	defer server.Stop()
	running.Go(func() { _ = server.Serve(listener) })
	host, err := idoplugin.Listen(idoplugin.Options{
		Address: "127.0.0.1:0", Plugins: []idoplugin.Plugin{{Name: "cache", Endpoint: listener.Addr().String()}}, Timeout: time.Minute,
	})
	require.NoError(t, err)
	running.Go(func() { assert.NoError(t, host.Start(ctx)) })

	conn, err := grpc.NewClient("passthrough:///"+host.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer conn.Close()
	register := func(name string) []byte {
		reply := message()
		require.NoError(t, conn.Invoke(ctx, "/plugins.Registration/Register", message(nested(1, text(2, name), text(4, "v1alpha1"))), reply))
		return reply.ProtoReflect().GetUnknown()
	}
	assert.Contains(t, string(register("other")), "has not listed")
	registered := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 1)
	require.Equal(t, registered, register("cache"))

	// The objective is missed at the most replicas, so only the plug-in can help.
	web := fake.Intent("web", map[string]float64{"p95": 200})
	web.Spec.Limits.MaxReplicas = new(int32(2))
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	cluster.Add(fake.Node("node", "4", "8Gi"), fake.Deployment("web", 2, "", "128Mi"), fake.Profile("p95", kpi.Latency), web)
	cluster.Advance(time.Minute)
	source.Set("p95", 300)
	actuators := append(actuator.Defaults(cluster.Client()), host.Actuators(cluster.Intents())...)
	loop, err := controller.New(cluster.Client(), cluster.Intents(), source, astar.New(actuators, astar.Options{}), actuators,
		controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)

	cluster.Advance(10*time.Minute, func() {
		if len(plugin.performed) == 0 {
			require.NoError(t, loop.Step(ctx))
			// The host asks one question at a time, so it has taken in the answer to the one before.
			<-plugin.asked
		}
	})
	require.Len(t, plugin.performed, 1)
	assert.Contains(t, string(<-plugin.performed), "enlarge")
}
