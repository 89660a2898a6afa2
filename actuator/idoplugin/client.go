package idoplugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
)

const (
	// effectTimeout is long because a plug-in trains its model before it replies.
	effectTimeout = 5 * time.Minute
	// maxReconnectDelay bounds how long a plug-in that is back goes unused, if it registered with another replica.
	maxReconnectDelay = 10 * time.Second
)

// client calls one plug-in.
type client struct {
	Plugin
	timeout time.Duration
	conn    *grpc.ClientConn
	service protocol.ActuatorPluginClient
	calls   *prometheus.CounterVec

	// questions are the calls of NextState, and effects those of Effect.
	questions, effects *callQueue
	// failing is true if the last question failed. Only their worker uses it.
	failing bool
}

// newClient does no I/O.
func newClient(plugin Plugin, timeout time.Duration, creds credentials.TransportCredentials, calls *prometheus.CounterVec) (*client, error) {
	retries := backoff.DefaultConfig
	retries.MaxDelay = maxReconnectDelay
	conn, err := grpc.NewClient("passthrough:///"+plugin.Endpoint, grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: timeout}),
		// This ends a connection to a pod that has vanished. A stock server allows no more frequent pings.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute}))
	if err != nil {
		return nil, fmt.Errorf("plug-in %s: %w", plugin.Name, err)
	}
	return &client{
		Plugin: plugin, timeout: timeout, conn: conn, service: protocol.NewActuatorPluginClient(conn), calls: calls,
		questions: newCallQueue(), effects: newCallQueue(),
	}, nil
}

// connect reports whether the plug-in can be reached, without waiting out the back-off from earlier attempts.
func (c *client) connect(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	c.conn.ResetConnectBackoff()
	for state := c.conn.GetState(); state != connectivity.Ready; state = c.conn.GetState() {
		if c.conn.Connect(); !c.conn.WaitForStateChange(ctx, state) {
			return false
		}
	}
	return true
}

// ask returns at once. It later calls answered with the reply, or with nil after a failure, unless a
// newer question for the intent has taken this one's place.
func (c *client) ask(name types.NamespacedName, request *protocol.NextStateRequest, answered func(context.Context, *protocol.NextStateReply)) {
	c.questions.put(name, func(ctx context.Context) {
		var reply *protocol.NextStateReply
		err := c.call(ctx, "NextState", c.timeout, func(ctx context.Context) (err error) {
			reply, err = c.nextState(ctx, request)
			return err
		})
		if log := klog.FromContext(ctx); err != nil && !c.failing && ctx.Err() == nil {
			log.Error(err, "Planning without a plug-in", "plugin", c.Name, "intent", name)
		} else if err == nil && c.failing {
			log.Info("A plug-in answers again", "plugin", c.Name)
		}
		c.failing = err != nil
		answered(ctx, reply)
	})
}

// nextState opens a stream for each request. Replies carry no ids, so on a shared stream a late one would pass for the next.
func (c *client) nextState(ctx context.Context, request *protocol.NextStateRequest) (*protocol.NextStateReply, error) {
	stream, err := c.service.NextState(ctx)
	if err != nil {
		return nil, err
	}
	// After io.EOF, Recv gives the cause.
	if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.Recv()
}

// effect returns at once, and later tells the plug-in of a pass, so that it can train its model.
func (c *client) effect(name types.NamespacedName, request *protocol.EffectRequest) {
	c.effects.put(name, func(ctx context.Context) {
		err := c.call(ctx, "Effect", effectTimeout, func(ctx context.Context) error {
			_, err := c.service.Effect(ctx, request)
			return err
		})
		if err != nil {
			klog.FromContext(ctx).V(2).Info("A plug-in was not told of a pass", "plugin", c.Name, "intent", name, "err", err)
		}
	})
}

func (c *client) perform(ctx context.Context, request *protocol.PerformRequest) error {
	return c.call(ctx, "Perform", c.timeout, func(ctx context.Context) error {
		_, err := c.service.Perform(ctx, request)
		return err
	})
}

func (c *client) call(ctx context.Context, method string, timeout time.Duration, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := send(ctx)
	c.calls.WithLabelValues(c.Name, method, status.Code(err).String()).Inc()
	if err != nil {
		return fmt.Errorf("plug-in %s at %s: %w", c.Name, c.Endpoint, err)
	}
	return nil
}
