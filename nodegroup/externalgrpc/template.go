package externalgrpc

import (
	"cmp"
	"context"
	"maps"
	"math"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
)

// groupAnnotation lets a template be priced after the caller has renamed it.
const groupAnnotation = "trimtab.dev/node-group"

func (s *service) NodeGroupTemplateNodeInfo(ctx context.Context, query *protocol.GroupQuery) (*protocol.Template, error) {
	group, err := s.group(ctx, query.GetId())
	if err != nil {
		return nil, err
	}
	template, name := group.Template(), "template-"+group.ID()
	labels := map[string]string{corev1.LabelHostname: name}
	maps.Copy(labels, template.Labels)
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{groupAnnotation: group.ID()}},
		Spec:       corev1.NodeSpec{Taints: template.Taints},
		Status: corev1.NodeStatus{
			Capacity:    template.Capacity,
			Allocatable: template.Allocatable,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	encoded, err := node.Marshal()
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	return &protocol.Template{Node: encoded, LegacyNode: encoded}, nil
}

func (s *service) PricingNodePrice(ctx context.Context, query *protocol.NodePriceQuery) (*protocol.Price, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	node := query.GetNode()
	group, _ := index.locate(s.provider, node)
	if group == nil {
		group = groupLike(index.groups, node)
	}
	if group == nil {
		return nil, status.Errorf(codes.NotFound, "node %q is like those of no group, so it has no known price", node.GetName())
	}
	return priceOver(group.Template().HourlyCost, cmp.Or(query.GetStart(), query.GetLegacyStart()), cmp.Or(query.GetEnd(), query.GetLegacyEnd()))
}

// groupLike finds the group of a template, or of the same type as an unmanaged node.
func groupLike(groups []nodegroup.NodeGroup, node *protocol.Node) nodegroup.NodeGroup {
	name, isTemplate := node.GetAnnotations()[groupAnnotation]
	instanceType := node.GetLabels()[corev1.LabelInstanceTypeStable]
	for _, group := range groups {
		if isTemplate && group.ID() == name || !isTemplate && instanceType != "" && group.Template().Labels[corev1.LabelInstanceTypeStable] == instanceType {
			return group
		}
	}
	return nil
}

// PricingPodPrice is the least that a pod could cost: its share of the node on which that share is cheapest.
func (s *service) PricingPodPrice(ctx context.Context, query *protocol.PodPriceQuery) (*protocol.Price, error) {
	index, err := s.groupIndex(ctx)
	if err != nil {
		return nil, err
	}
	encoded := query.GetPod()
	if len(encoded) == 0 {
		encoded = query.GetLegacyPod()
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the pod does not decode: %v", err)
	}
	requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{})
	hourly := math.Inf(1)
	for _, group := range index.groups {
		template := group.Template()
		if share := largestShare(requests, template.Allocatable); !math.IsInf(share, 1) {
			hourly = min(hourly, share*template.HourlyCost)
		}
	}
	if math.IsInf(hourly, 1) {
		return nil, status.Errorf(codes.NotFound, "no group has the resources that pod %q asks for", pod.Name)
	}
	return priceOver(hourly, cmp.Or(query.GetStart(), query.GetLegacyStart()), cmp.Or(query.GetEnd(), query.GetLegacyEnd()))
}

// largestShare is infinite if the node lacks a resource altogether.
func largestShare(requests, allocatable corev1.ResourceList) (share float64) {
	for name, request := range requests {
		if available := allocatable[name]; request.Sign() > 0 {
			share = max(share, request.AsApproximateFloat64()/available.AsApproximateFloat64())
		}
	}
	return share
}

func priceOver(hourly float64, start, end *timestamppb.Timestamp) (*protocol.Price, error) {
	if !start.IsValid() || !end.IsValid() || end.AsTime().Before(start.AsTime()) {
		return nil, status.Error(codes.InvalidArgument, "a price needs a start, and an end that is not before it")
	}
	return &protocol.Price{Dollars: hourly * end.AsTime().Sub(start.AsTime()).Hours()}, nil
}
