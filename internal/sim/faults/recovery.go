package faults

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// recoveryTimeout covers a back-off, a paid hour and the time for a planner to forget earlier peaks.
	recoveryTimeout = 6 * time.Hour
	// stablePeriod is how long the cluster must stay healthy, with nothing bought or deleted.
	stablePeriod = 20 * time.Minute
)

// awaitRecovery ends the faults, brings demand within every limit, and waits for the cluster to settle.
func (s *simulation) awaitRecovery(ctx context.Context) {
	s.note("recovery")
	s.Cloud.Heal()
	s.faults = faultState{unseenChange: s.faults.unseenChange}
	for _, name := range s.failed {
		// The node may be gone by now.
		_ = s.Cluster.SetNodeReady(name, true)
	}
	// Trimtab must not touch an unmanaged pool, so its owner repairs it.
	for _, p := range s.Cloud.Pools() {
		if !s.manages(p) && s.isStuck(p) {
			s.Cloud.RecyclePool(p.ID)
		}
	}
	for _, w := range s.workloads {
		w.load, w.gap = lowLoad, kpiGap{}
		if w.idleAfter > 0 && s.chance(0.5) {
			w.load = 0
		}
		if !w.hasObjectives() {
			s.scale(w, 3)
		}
		if w.inactive {
			s.setActive(w, true)
		}
	}
	s.deleteBarePod()
	s.await(ctx, converges, stablePeriod, s.unsettled)
}

// tearDown deletes every intent, stops every workload, and waits until nothing is left.
func (s *simulation) tearDown(ctx context.Context) {
	s.note("teardown")
	// An intent that goes while no process runs must be cleaned up after as well.
	if s.chance(0.5) {
		s.killIdle()
	}
	var sleepers []*workload
	for _, w := range s.workloads {
		if w.deleted = w.hasIntent(); w.deleted {
			s.externally(func(ctx context.Context) error {
				return s.Cluster.Intents().Intents(metav1.NamespaceDefault).Delete(ctx, w.name, metav1.DeleteOptions{})
			})
		}
		if w.hasObjectives() && !w.stopped && *s.deployment(w).Spec.Replicas == 0 {
			sleepers = append(sleepers, w)
		} else {
			s.scale(w, 0)
		}
	}
	// The clean-up, too, must get past failed requests and kills.
	s.faults.perCall, s.faults.perWrite = oneOf(s.random, 0, 0.3), oneOf(s.random, 0, 0.5)
	for range 3 {
		s.step(ctx, faultStep)
	}
	s.faults = faultState{}
	s.await(ctx, leaksNothing, 0, s.leftIntent)
	for _, w := range sleepers {
		if *s.deployment(w).Spec.Replicas == 0 {
			s.violate(wakes, "%s is at zero, although its intent is gone", w.name)
		}
		s.scale(w, 0)
	}
	s.await(ctx, leaksNothing, 0, s.leftOver)
}

// await steps until problem has found nothing for the whole of period.
func (s *simulation) await(ctx context.Context, invariant string, period time.Duration, problem func() string) {
	var last string
	start := s.Clock.Now()
	for healthySince := start; s.violation == nil && ctx.Err() == nil; {
		actions := s.actions
		s.step(ctx, recoveryStep)
		found := problem()
		if found == "" && s.actions != actions {
			found = "pools are still being bought or deleted"
		}
		switch {
		case found != "":
			last, healthySince = found, s.Clock.Now()
		case s.Clock.Since(healthySince) >= period:
			return
		}
		if s.Clock.Since(start) > recoveryTimeout {
			s.violate(invariant, "after %v: %s", recoveryTimeout, last)
		}
	}
}

func (s *simulation) isStuck(p pool.Pool) bool {
	return slices.ContainsFunc(s.Cloud.Machines(), func(m fake.Machine) bool { return m.PoolID == p.ID && m.Stage != fake.MachineUsable })
}

// unsettled names something that is not yet as it should be, or returns "".
func (s *simulation) unsettled() string {
	if pending := s.pendingPods(); len(pending) > 0 {
		if s.hasDatabase && !slices.ContainsFunc(s.Cloud.Pools(), func(p pool.Pool) bool { return isDedicated(p) && s.manages(p) }) {
			return fmt.Sprintf("%s: no dedicated pool is left, and pods are pending: %v", keepsRoles, pending)
		}
		return fmt.Sprintf("pods are pending: %v", pending)
	}
	for _, w := range s.workloads {
		var problem string
		if w.hasObjectives() {
			problem = s.unsettledReplicas(w)
		}
		if problem == "" && w.isSized() {
			problem = s.unsettledSizes(w)
		}
		if problem != "" {
			return problem
		}
	}
	return s.unhealthyNode()
}

func (s *simulation) unhealthyNode() string {
	for _, machine := range s.Cloud.Machines() {
		if machine.Stage != fake.MachineUsable {
			return fmt.Sprintf("pool %d is billed but only %v", machine.PoolID, machine.Stage)
		}
	}
	nodes, intents := s.Cluster.Nodes(), 0
	for _, w := range s.workloads {
		if w.hasObjectives() && !w.deleted {
			intents++
		}
	}
	// Where intents share three or more nodes, the scheduler is steered off one of them for good.
	maySteer := intents > 1 && len(nodes) >= 3
	for _, node := range nodes {
		taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Key == dedicated })
		if maySteer && len(taints) == 1 && taints[0].Key == "trimtab.dev/steering" {
			maySteer, taints = false, nil
		}
		if len(taints) > 0 || node.Spec.Unschedulable {
			return fmt.Sprintf("node %s is cordoned or has the taints %v", node.Name, node.Spec.Taints)
		}
	}
	return ""
}

// leftOver names something that an empty cluster should not have, or returns "".
func (s *simulation) leftOver() string {
	pools, idle := s.Cloud.Pools(), 0
	for _, nodeType := range world.NodeTypes() {
		idle += max(s.groupSize(pools, nodeType.Name)-s.config.Cloud.Groups[nodeType.Name].Limits.Min, 0)
	}
	for _, p := range pools {
		if s.adopts(p) {
			idle += max(p.Count-s.poolLimits(p.ID).Min, 0)
		}
	}
	// Any node has room for one of the buffer's pods.
	if buffer := int(s.config.Autoscaler.Buffer.MilliCPU / podCPU); idle > buffer && len(s.Cloud.Machines()) > 1 {
		return fmt.Sprintf("%d idle nodes remain above their groups' minimums, with a buffer of %d pods", idle, buffer)
	}
	for _, node := range s.Cluster.Nodes() {
		for key := range node.Annotations {
			if strings.HasPrefix(key, "trimtab.dev/") && !strings.Contains(key, "fake") {
				return fmt.Sprintf("node %s keeps the annotation %s", node.Name, key)
			}
		}
	}
	return cmp.Or(s.leftStored(), s.unhealthyNode())
}

// leftIntent names an intent whose deletion has not ended, or returns "".
func (s *simulation) leftIntent() (left string) {
	s.externally(func(ctx context.Context) error {
		list, err := s.Cluster.Intents().Intents("").List(ctx, metav1.ListOptions{})
		if err == nil && len(list.Items) > 0 {
			left = fmt.Sprintf("the intent %s is kept by the finalizers %v", list.Items[0].Name, list.Items[0].Finalizers)
		}
		return err
	})
	return left
}

// leftStored names a ConfigMap that is left of the intents, or returns "".
func (s *simulation) leftStored() (stored string) {
	s.externally(func(ctx context.Context) error {
		list, err := s.Cluster.Client().CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		autoscalers := []string{"cluster-autoscaler-status", "trimtab-autoscaler-state", "trimtab-node-groups"}
		for _, each := range list.Items {
			text := fmt.Sprint(each.Annotations, each.Data)
			if !slices.Contains(autoscalers, each.Name) || strings.Contains(text, "default/web") || strings.Contains(text, "default/api") {
				stored = fmt.Sprintf("the ConfigMap %s still holds %.300s", each.Name, text)
			}
		}
		return nil
	})
	return stored
}
