package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
)

// changeTimeout bounds a purchase or deletion. It does not end with the caller's
// deadline of a few seconds, which would leave the outcome of orders unknown.
const changeTimeout = 2 * time.Minute

// service leaves NodeGroupGetOptions unimplemented on purpose: see the .proto file.
type service struct {
	protocol.UnimplementedCloudProviderServer
	provider nodegroup.Provider
	gpuLabel string

	mu sync.Mutex
	// known is nil until a Refresh has succeeded.
	known *groupIndex
}

func (s *service) refresh(ctx context.Context) (*groupIndex, error) {
	inventory, err := s.provider.Refresh(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read the cloud")
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = newGroupIndex(inventory.Groups)
	return s.known, nil
}

// groupIndex returns the index of the last Refresh. It reads the cloud only if there has been none,
// which happens when the server restarts in the middle of the caller's loop.
func (s *service) groupIndex(ctx context.Context) (*groupIndex, error) {
	s.mu.Lock()
	known := s.known
	s.mu.Unlock()
	if known == nil {
		return s.refresh(ctx)
	}
	return known, nil
}

func (s *service) group(ctx context.Context, id string) (nodegroup.NodeGroup, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	return index.group(id)
}

// change runs a Grow or Remove to completion, even if the caller stops waiting.
func (s *service) change(ctx context.Context, act func(context.Context) error) (*emptypb.Empty, error) {
	if err := ctx.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	err := act(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = newGroupIndex(s.known.groups)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot change a node group")
		return nil, status.Error(codeOf(err), err.Error())
	}
	return &emptypb.Empty{}, nil
}

func codeOf(err error) codes.Code {
	switch {
	case errors.Is(err, nodegroup.ErrSoldOut), errors.Is(err, nodegroup.ErrOverQuota):
		return codes.ResourceExhausted
	case errors.Is(err, nodegroup.ErrTooLarge), errors.Is(err, nodegroup.ErrSpared):
		return codes.FailedPrecondition
	case errors.Is(err, nodegroup.ErrNotFound):
		return codes.NotFound
	}
	return codes.Unknown
}

func (s *service) Refresh(ctx context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
	_, err := s.refresh(ctx)
	return &emptypb.Empty{}, err
}

// Cleanup has nothing to do: the server outlives its caller.
func (s *service) Cleanup(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func describe(group nodegroup.NodeGroup) *protocol.Group {
	limits := group.Limits()
	return &protocol.Group{
		Id:      group.ID(),
		MinSize: int32(min(limits.Min, math.MaxInt32)),
		MaxSize: int32(min(limits.Max, math.MaxInt32)),
		Debug:   fmt.Sprintf("%s (%d to %d nodes)", group.ID(), limits.Min, limits.Max),
	}
}

func (s *service) NodeGroups(ctx context.Context, _ *emptypb.Empty) (*protocol.GroupList, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	list := &protocol.GroupList{}
	for _, group := range index.groups {
		list.Groups = append(list.Groups, describe(group))
	}
	return list, nil
}

func (s *service) NodeGroupForNode(ctx context.Context, query *protocol.NodeQuery) (*protocol.GroupReply, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	if group, _ := index.locate(s.provider, query.GetNode()); group != nil {
		return &protocol.GroupReply{Group: describe(group)}, nil
	}
	return &protocol.GroupReply{Group: &protocol.Group{}}, nil
}

func (s *service) GPULabel(context.Context, *emptypb.Empty) (*protocol.Label, error) {
	return &protocol.Label{Label: s.gpuLabel}, nil
}

func (s *service) GetAvailableGPUTypes(ctx context.Context, _ *emptypb.Empty) (*protocol.GPUTypes, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	types := map[string]*anypb.Any{}
	for _, group := range index.groups {
		if name := group.Template().Labels[s.gpuLabel]; name != "" {
			types[name] = &anypb.Any{}
		}
	}
	return &protocol.GPUTypes{Types: types}, nil
}

func (s *service) NodeGroupTargetSize(ctx context.Context, query *protocol.GroupQuery) (*protocol.Size, error) {
	group, err := s.group(ctx, query.GetId())
	if err != nil {
		return nil, err
	}
	size := &protocol.Size{}
	for _, instance := range group.Instances() {
		if instance.State != nodegroup.Deleting {
			size.Size++
		}
	}
	return size, nil
}

var wireStates = map[nodegroup.InstanceState]protocol.Instance_State{
	nodegroup.Creating: protocol.Instance_STATE_CREATING,
	nodegroup.Running:  protocol.Instance_STATE_RUNNING,
	nodegroup.Deleting: protocol.Instance_STATE_DELETING,
}

func (s *service) NodeGroupNodes(ctx context.Context, query *protocol.GroupQuery) (*protocol.InstanceList, error) {
	group, err := s.group(ctx, query.GetId())
	if err != nil {
		return nil, err
	}
	list := &protocol.InstanceList{}
	for _, instance := range group.Instances() {
		list.Instances = append(list.Instances, &protocol.Instance{Id: wireID(instance), Status: &protocol.Instance_Status{State: wireStates[instance.State]}})
	}
	return list, nil
}

func (s *service) NodeGroupIncreaseSize(ctx context.Context, resize *protocol.Resize) (*emptypb.Empty, error) {
	if resize.GetDelta() <= 0 {
		return nil, status.Errorf(codes.InvalidArgument, "an increase must be positive, not %d", resize.GetDelta())
	}
	group, err := s.group(ctx, resize.GetId())
	if err != nil {
		return nil, err
	}
	return s.change(ctx, func(ctx context.Context) error {
		made, err := group.Grow(ctx, int(resize.GetDelta()))
		klog.FromContext(ctx).Info("Growing a node group", "group", group.ID(), "asked", resize.GetDelta(), "made", len(made))
		return err
	})
}

// NodeGroupDecreaseTargetSize may not delete a node, so it cancels only the newest instances that have no machine.
func (s *service) NodeGroupDecreaseTargetSize(ctx context.Context, resize *protocol.Resize) (*emptypb.Empty, error) {
	if resize.GetDelta() >= 0 {
		return nil, status.Errorf(codes.InvalidArgument, "a decrease must be negative, not %d", resize.GetDelta())
	}
	group, err := s.group(ctx, resize.GetId())
	if err != nil {
		return nil, err
	}
	var unfilled []nodegroup.InstanceID
	for _, instance := range slices.Backward(group.Instances()) {
		if instance.ProviderID == "" && instance.State == nodegroup.Creating {
			unfilled = append(unfilled, instance.ID)
		}
	}
	n := -int(resize.GetDelta())
	if n > len(unfilled) {
		return nil, status.Errorf(codes.FailedPrecondition, "cannot lower %s by %d: only %d of its instances have no machine", group.ID(), n, len(unfilled))
	}
	return s.remove(ctx, group, unfilled[:n])
}

// NodeGroupDeleteNodes deletes nothing unless every node is the group's.
func (s *service) NodeGroupDeleteNodes(ctx context.Context, deletion *protocol.Deletion) (*emptypb.Empty, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	group, err := index.group(deletion.GetId())
	if err != nil {
		return nil, err
	}
	var ids []nodegroup.InstanceID
	for _, node := range deletion.GetNodes() {
		owner, id := index.locate(s.provider, node)
		if owner == nil || owner.ID() != group.ID() {
			return nil, status.Errorf(codes.NotFound, "node %q is not in the group %s", node.GetName(), group.ID())
		}
		ids = append(ids, id)
	}
	return s.remove(ctx, group, ids)
}

func (s *service) remove(ctx context.Context, group nodegroup.NodeGroup, ids []nodegroup.InstanceID) (*emptypb.Empty, error) {
	return s.change(ctx, func(ctx context.Context) error {
		klog.FromContext(ctx).Info("Removing instances", "group", group.ID(), "instances", ids)
		return group.Remove(ctx, ids...)
	})
}
