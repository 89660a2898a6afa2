// Package inventory lists what a cluster has now: its pools, its workloads and what constrains their pods. It only reads.
package inventory

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
)

// Cluster is a cluster at one moment.
type Cluster struct {
	// ID is the LKE cluster's, or 0 if the nodes' names do not give it.
	ID     int
	Region string
	Pools  []*Pool
	// Unpriced names the nodes that are in none of the Pools.
	Unpriced []string
	// Workloads hold every pod that runs on the pools or waits for a node, in order of namespace and name.
	Workloads []*Workload
	// PodsUnknown is true if the pods could not be listed.
	PodsUnknown bool

	Budgets     []*policyv1.PodDisruptionBudget
	LimitRanges []*corev1.LimitRange
	Namespaces  []*corev1.Namespace
	Claims      []*corev1.PersistentVolumeClaim
	Volumes     []*corev1.PersistentVolume
	Gaps        gap.List
}

// Read fails only if it finds no node to price. Whatever else it cannot list is a gap.
func Read(ctx context.Context, client kubernetes.Interface, table prices.Table) (*Cluster, error) {
	core, apps := client.CoreV1(), client.AppsV1()
	nodes, err := List[*corev1.Node](ctx, core.Nodes().List)
	if err != nil {
		return nil, fmt.Errorf("there is no bill without the nodes, which cannot be listed: %w", err)
	}
	c := &Cluster{}
	if c.addPools(nodes, table); len(c.Pools) == 0 {
		if len(nodes) == 0 {
			return nil, errors.New("the cluster has no nodes")
		}
		return nil, fmt.Errorf("no node can be priced, so this may not be an LKE cluster: %s", c.Gaps[0].Message)
	}
	var found objects
	before := len(c.Gaps)
	found.pods = optional[*corev1.Pod](ctx, c, core.Pods("").List, "pods", "only today's bill is known")
	if c.PodsUnknown = len(c.Gaps) > before; c.PodsUnknown {
		return c, ctx.Err()
	}
	found.replicaSets = optional[*appsv1.ReplicaSet](ctx, c, apps.ReplicaSets("").List, "replicasets.apps", "pods are matched to Deployments by name")
	found.deployments = optional[*appsv1.Deployment](ctx, c, apps.Deployments("").List, "deployments.apps", "those with no pod now are not seen")
	found.statefulSets = optional[*appsv1.StatefulSet](ctx, c, apps.StatefulSets("").List, "statefulsets.apps", "those with no pod now are not seen")
	before = len(c.Gaps)
	found.scalers = optional[*autoscalingv2.HorizontalPodAutoscaler](ctx, c, client.AutoscalingV2().HorizontalPodAutoscalers("").List,
		"horizontalpodautoscalers.autoscaling", "no workload is changed, since an HPA may depend on its requests")
	found.scalersUnknown = len(c.Gaps) > before
	c.Budgets = optional[*policyv1.PodDisruptionBudget](ctx, c, client.PolicyV1().PodDisruptionBudgets("").List, "poddisruptionbudgets.policy", "no budget keeps a node in the replay")
	c.LimitRanges = optional[*corev1.LimitRange](ctx, c, core.LimitRanges("").List, "limitranges", "they do not bound the sizes")
	c.Namespaces = optional[*corev1.Namespace](ctx, c, core.Namespaces().List, "namespaces", "affinity cannot select them by label")
	c.Claims = optional[*corev1.PersistentVolumeClaim](ctx, c, core.PersistentVolumeClaims("").List, "persistentvolumeclaims", "volumes do not limit the packing")
	c.Volumes = optional[*corev1.PersistentVolume](ctx, c, core.PersistentVolumes().List, "persistentvolumes", "volumes do not limit the packing")
	c.addWorkloads(&found)
	return c, ctx.Err()
}

// List reads all of a kind, in pages.
func List[T, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error)) (all []T, err error) {
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
	err = pager.New(page).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		all = append(all, item.(T))
		return nil
	})
	return all, err
}

func optional[T, L runtime.Object](ctx context.Context, c *Cluster, list func(context.Context, metav1.ListOptions) (L, error), resource, effect string) []T {
	all, err := List[T](ctx, list)
	switch {
	case err == nil:
		return all
	case apierrors.IsForbidden(err):
		c.Gaps.Add(gap.Permission, "You may not list %s in all namespaces, so %s.", resource, effect)
	default:
		c.Gaps.Add(gap.Unreadable, "The %s cannot be listed (%v), so %s.", resource, err, effect)
	}
	return nil
}
