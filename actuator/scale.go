package actuator

import (
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/plumbing/untyped"
)

// fieldManager names us in the managedFields of what we write.
const fieldManager = "trimtab"

type scaleClient interface {
	GetScale(ctx context.Context, name string, opts metav1.GetOptions) (*autoscalingv1.Scale, error)
	UpdateScale(ctx context.Context, name string, scale *autoscalingv1.Scale, opts metav1.UpdateOptions) (*autoscalingv1.Scale, error)
}

// scale is a workload's scale subresource as it was read.
type scale struct {
	client scaleClient
	read   *autoscalingv1.Scale
}

func readScale(ctx context.Context, client kubernetes.Interface, workload intent.Workload) (s scale, err error) {
	if s.client, err = scalesOf(ctx, client, workload); err != nil {
		return s, fmt.Errorf("cannot scale %s: %w", workload, err)
	}
	if s.read, err = s.client.GetScale(ctx, workload.Name, metav1.GetOptions{}); err != nil {
		return s, fmt.Errorf("read the scale of %s: %w", workload, err)
	}
	return s, nil
}

func scalesOf(ctx context.Context, client kubernetes.Interface, workload intent.Workload) (scaleClient, error) {
	if workload.Custom() {
		resource, err := untyped.FindScalable(ctx, client, workload.APIVersion, string(workload.Kind))
		return resource.Scales(workload.Namespace), err
	}
	switch workload.Kind {
	case intent.Deployment:
		return client.AppsV1().Deployments(workload.Namespace), nil
	case intent.ReplicaSet:
		return client.AppsV1().ReplicaSets(workload.Namespace), nil
	case intent.StatefulSet:
		return client.AppsV1().StatefulSets(workload.Namespace), nil
	}
	return nil, errors.New("the kind is not Deployment, ReplicaSet or StatefulSet, and has no API version")
}

func (s scale) replicas() int32 { return s.read.Spec.Replicas }

// set fails with a conflict if the workload has been written since it was read.
func (s scale) set(ctx context.Context, replicas int32) error {
	next := s.read.DeepCopy()
	next.Spec.Replicas = replicas
	if _, err := s.client.UpdateScale(ctx, next.Name, next, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("scale %s/%s to %d: %w", next.Namespace, next.Name, replicas, err)
	}
	return nil
}

// checkLimits refuses a move that ends beyond the limits, unless it leads towards them.
func checkLimits[T int32 | intent.MilliCPU](what string, from, to, lowest, highest T) error {
	switch {
	case to < from && to < max(lowest, 1):
		return fmt.Errorf("%s %v is below the minimum of %v", what, to, max(lowest, 1))
	case to > from && to > highest:
		return fmt.Errorf("%s %v is above the maximum of %v", what, to, highest)
	}
	return nil
}
