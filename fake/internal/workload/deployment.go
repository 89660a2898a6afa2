package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

const (
	revisionAnnotation  = "deployment.kubernetes.io/revision"
	defaultHistoryLimit = 10
)

func (c *Controllers) syncDeployment(d *appsv1.Deployment, sets []*appsv1.ReplicaSet, pods map[types.UID][]*corev1.Pod) {
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	hash := c.hash(d, &d.Spec.Template)
	i := slices.IndexFunc(sets, func(set *appsv1.ReplicaSet) bool {
		return set.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash
	})
	switch {
	case d.Spec.Paused && len(sets) > 0:
		c.holdRollout(d, sets)
	case i < 0:
		sets = append(sets, c.newReplicaSet(d, hash, sets))
		i = len(sets) - 1
		fallthrough
	default:
		c.roll(d, sets[i], slices.Delete(slices.Clone(sets), i, i+1), pods)
	}
	c.reportDeployment(d, sets, i)
}

func revisionOf(set *appsv1.ReplicaSet) int {
	revision, _ := strconv.Atoi(set.Annotations[revisionAnnotation]) // a set without one is the oldest
	return revision
}

func (c *Controllers) newReplicaSet(d *appsv1.Deployment, hash string, older []*appsv1.ReplicaSet) *appsv1.ReplicaSet {
	revision := 1
	if len(older) > 0 {
		revision += revisionOf(older[len(older)-1])
	}
	template := d.Spec.Template
	template.Labels = with(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	selector := ptr.Deref(d.Spec.Selector, metav1.LabelSelector{})
	selector.MatchLabels = with(selector.MatchLabels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + hash, Labels: template.Labels,
			Annotations:     map[string]string{revisionAnnotation: strconv.Itoa(revision)},
			OwnerReferences: ownedBy(d, "Deployment"),
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: &selector, Template: template},
	}
	c.api.Insert(c.api.ReplicaSets, set)
	return set
}

// holdRollout lets a paused Deployment scale, unless it was paused between two revisions.
func (c *Controllers) holdRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) {
	active := slices.DeleteFunc(slices.Clone(sets), func(set *appsv1.ReplicaSet) bool { return *set.Spec.Replicas == 0 })
	switch len(active) {
	case 0:
		c.scale(sets[len(sets)-1], *d.Spec.Replicas)
	case 1:
		c.scale(active[0], *d.Spec.Replicas)
	}
}

// roll moves replicas from the old sets to the current one, as far as the strategy allows.
func (c *Controllers) roll(d *appsv1.Deployment, current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet, pods map[types.UID][]*corev1.Pod) {
	want := *d.Spec.Replicas
	var oldReplicas, oldPods int32
	for _, set := range old {
		oldReplicas += *set.Spec.Replicas
		oldPods += int32(len(pods[set.UID]))
	}
	recreate := d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	switch {
	case recreate && oldReplicas+oldPods > 0:
		for _, set := range old {
			c.scale(set, 0)
		}
	case oldReplicas == 0:
		c.scale(current, want)
		for _, set := range old[:max(0, len(old)-int(ptr.Deref(d.Spec.RevisionHistoryLimit, defaultHistoryLimit)))] {
			c.api.Delete(c.api.ReplicaSets, set, nil)
		}
	default:
		surge, unavailable := rollingBounds(d)
		c.scale(current, min(want, max(*current.Spec.Replicas, want+surge-oldReplicas)))
		// Old replicas may go as long as those left, with the new ones that are ready, are enough.
		c.retire(old, oldReplicas+available(current)-(want-unavailable))
	}
}

// retire takes up to n replicas from the sets, unready ones first.
func (c *Controllers) retire(sets []*appsv1.ReplicaSet, n int32) {
	cuts := make([]int32, len(sets))
	for i, set := range sets {
		cuts[i] = max(0, min(n, *set.Spec.Replicas-available(set)))
		n -= cuts[i]
	}
	for i, set := range sets {
		ready := max(0, min(n, available(set)))
		n -= ready
		c.scale(set, *set.Spec.Replicas-cuts[i]-ready)
	}
}

func available(set *appsv1.ReplicaSet) int32 {
	return min(set.Status.AvailableReplicas, *set.Spec.Replicas)
}

func rollingBounds(d *appsv1.Deployment) (surge, unavailable int32) {
	quarter := intstr.FromString("25%")
	bounds := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge = apiserver.Share(cmp.Or(bounds.MaxSurge, &quarter), *d.Spec.Replicas, true)
	unavailable = apiserver.Share(cmp.Or(bounds.MaxUnavailable, &quarter), *d.Spec.Replicas, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

func (c *Controllers) scale(set *appsv1.ReplicaSet, replicas int32) {
	if *set.Spec.Replicas != replicas {
		next := *set
		next.Spec.Replicas = &replicas
		next.Generation++
		c.api.ReplicaSets.Put(&next)
	}
}

// reportDeployment writes the status. current is the index of the template's set, or -1.
func (c *Controllers) reportDeployment(d *appsv1.Deployment, sets []*appsv1.ReplicaSet, current int) {
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	for i, set := range sets {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		if i == current {
			status.UpdatedReplicas = set.Status.Replicas
		}
	}
	if old := &d.Status; old.ObservedGeneration == status.ObservedGeneration && old.Replicas == status.Replicas &&
		old.ReadyReplicas == status.ReadyReplicas && old.UpdatedReplicas == status.UpdatedReplicas {
		return
	}
	status.AvailableReplicas = status.ReadyReplicas
	status.UnavailableReplicas = max(0, *d.Spec.Replicas-status.ReadyReplicas)
	next := *d
	next.Status = status
	c.api.Deployments.Put(&next)
}
