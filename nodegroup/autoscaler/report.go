package autoscaler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// maxNotices bounds a scan's Events about waiting pods. The other pods are told by later scans.
	maxNotices = 100
	// repeatNotice is when a pod that still waits is told again, well before Kubernetes drops the Event.
	repeatNotice = 30 * time.Minute
)

// reporter tells the operator what is done and why: in the log, in Events and in the status.
type reporter struct {
	recorder record.EventRecorder // nil sends none
	clock    clock.PassiveClock
	dryRun   bool
	// subject stands for the autoscaler in Events that have no pod or node.
	subject *corev1.ObjectReference

	notified    map[types.UID]sentNotice
	explained   []verdict.Node
	dryRunLines []string
	unsafe      bool
	groupless   bool
	pausedBy    string
	status      status
	statusTime  time.Time
}

type sentNotice struct {
	message string
	at      time.Time
}

func newReporter(options Options) *reporter {
	r := &reporter{
		clock:    options.Clock,
		dryRun:   options.DryRun,
		subject:  &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: options.Namespace, Name: statusName},
		notified: map[types.UID]sentNotice{},
	}
	if !options.DryRun {
		r.recorder = options.Recorder
	}
	return r
}

func (r *reporter) event(object runtime.Object, kind, reason, message string) {
	if r.recorder != nil {
		r.recorder.Event(object, kind, reason, message)
	}
}

// explain logs what has changed in the cluster's health and in the nodes' reasons to stay.
func (r *reporter) explain(ctx context.Context, d *decide.Decisions) {
	log := klog.FromContext(ctx)
	if unsafe := !d.Health.Safe(); unsafe != r.unsafe {
		if r.unsafe = unsafe; unsafe {
			log.Error(nil, "Too many nodes are unready or match no machine, so none is bought or removed", "nodes", d.Health)
			r.event(r.subject, corev1.EventTypeWarning, "ClusterUnhealthy", "too many nodes are unready or match no machine, so none is bought or removed")
		} else {
			log.Info("The cluster is healthy again")
		}
	}
	if groupless := len(d.Groups) == 0; groupless != r.groupless {
		if r.groupless = groupless; groupless {
			log.Error(nil, "There is no node group, so no node can be bought or removed; the status says what was ignored and why")
			r.event(r.subject, corev1.EventTypeWarning, "NoNodeGroups", "there is no node group; the status says what was ignored and why")
		}
	}
	if !r.dryRun {
		log = log.V(1)
	}
	if !log.Enabled() || slices.Equal(d.Verdicts, r.explained) {
		return
	}
	before := make(map[string]verdict.Reason, len(r.explained))
	for _, v := range r.explained {
		before[v.Name] = v.Reason
	}
	for _, v := range d.Verdicts {
		if old := before[v.Name]; old.Code != v.Reason.Code || old.Subject != v.Reason.Subject {
			log.Info("Node", "node", v.Name, "group", v.Group, "reason", v.Reason.Code, "because", v.Reason.String())
		}
	}
	r.explained = d.Verdicts
}

// logDryRun logs what a dry run would do. A line is not repeated while it stays true.
func (r *reporter) logDryRun(ctx context.Context, d *decide.Decisions) {
	var lines []string
	for _, p := range d.Purchases {
		lines = append(lines, fmt.Sprintf("would order %d of %s %s", p.Count, p.Group, p.Why))
	}
	for _, pod := range d.SpareEvictions {
		lines = append(lines, fmt.Sprintf("would evict spare pod %s/%s", pod.Namespace, pod.Name))
	}
	for _, removal := range d.Removals {
		switch {
		case removal.Undo != "":
			lines = append(lines, fmt.Sprintf("would put node %s back in service: %s", removal.Node.Name, removal.Undo))
		case removal.Node != nil:
			lines = append(lines, fmt.Sprintf("would drain and delete node %s, which is %s", removal.Node.Name, removal.Drain.Cause))
		default:
			lines = append(lines, fmt.Sprintf("would delete machine %s, which has no node", removal.Instance))
		}
	}
	for _, notice := range d.Notices {
		if notice.Group == "" && len(notice.Pods) > 0 {
			pod := notice.Pods[0]
			lines = append(lines, fmt.Sprintf("would buy nothing for pod %s/%s and %d like it: %s", pod.Namespace, pod.Name, len(notice.Pods)-1, notice.Message))
		}
	}
	for _, line := range lines {
		if _, repeated := slices.BinarySearch(r.dryRunLines, line); !repeated {
			klog.FromContext(ctx).Info("Dry run: " + line)
		}
	}
	slices.Sort(lines)
	r.dryRunLines = lines
}

// notify tells waiting pods that a node is coming, or why none is.
func (r *reporter) notify(notices []verdict.Notice, orders []scaleup.Result) {
	if r.recorder == nil || len(notices)+len(r.notified) == 0 {
		return
	}
	now, sent := r.clock.Now(), 0
	maps.DeleteFunc(r.notified, func(_ types.UID, t sentNotice) bool { return now.Sub(t.at) > repeatNotice })
	for _, notice := range notices {
		reason := "NotTriggerScaleUp"
		if notice.Group != "" {
			grew := func(order scaleup.Result) bool { return order.Group == notice.Group && len(order.Made) > 0 }
			if reason = "TriggeredScaleUp"; !slices.ContainsFunc(orders, grew) {
				continue
			}
		}
		for _, pod := range notice.Pods {
			if sent == maxNotices {
				return
			}
			if r.notified[pod.UID].message != notice.Message {
				r.notified[pod.UID] = sentNotice{notice.Message, now}
				r.event(pod, corev1.EventTypeNormal, reason, notice.Message)
				sent++
			}
		}
	}
}

func (r *reporter) bought(ctx context.Context, p scaleup.Purchase, made int, err error) {
	if made > 0 {
		klog.FromContext(ctx).Info("Ordered nodes", "group", p.Group, "count", made, "why", p.Why)
		r.event(r.subject, corev1.EventTypeNormal, "ScaledUpGroup", fmt.Sprintf("ordered %d of %s %s", made, p.Group, p.Why))
	}
	if err != nil {
		r.event(r.subject, corev1.EventTypeWarning, "FailedToScaleUpGroup", fmt.Sprintf("%d of %s could not be ordered: %v", p.Count-made, p.Group, err))
	}
}

func (r *reporter) evicted(ctx context.Context, pod *corev1.Pod, reason, message string) {
	klog.FromContext(ctx).Info("Evicted a pod", "pod", klog.KObj(pod), "node", pod.Spec.NodeName, "why", message)
	r.event(pod, corev1.EventTypeNormal, reason, message)
}

func (r *reporter) draining(ctx context.Context, removal scaledown.Removal) {
	klog.FromContext(ctx).Info("Draining a node", "node", removal.Node.Name, "group", removal.Group, "cause", removal.Drain.Cause)
	r.event(removal.Node, corev1.EventTypeNormal, "ScaleDown", "draining the node, which is "+string(removal.Drain.Cause))
}

func (r *reporter) kept(ctx context.Context, node *corev1.Node, why string) {
	klog.FromContext(ctx).Info("Put a node back in service", "node", node.Name, "because", why)
	r.event(node, corev1.EventTypeWarning, "ScaleDownFailed", "the node is back in service: "+why)
}

func (r *reporter) removed(ctx context.Context, removal scaledown.Removal) {
	if removal.Node == nil {
		klog.FromContext(ctx).Info("Deleted a machine that has no node", "instance", removal.Instance, "group", removal.Group)
		r.event(r.subject, corev1.EventTypeWarning, "DeleteUnregistered", fmt.Sprintf("deleted machine %s of %s, which has no node", removal.Instance, removal.Group))
		return
	}
	klog.FromContext(ctx).Info("Deleted a node", "node", removal.Node.Name, "group", removal.Group, "cause", removal.Drain.Cause)
	r.event(removal.Node, corev1.EventTypeNormal, "ScaleDown", "deleted the node's machine")
}
