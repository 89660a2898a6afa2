// Package verdict holds what the autoscaler tells an operator: why a node stays or goes, and why a pod waits.
package verdict

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

// Node says what becomes of one node or machine.
type Node struct {
	// Name is the node's, or the instance's if it has no node.
	Name     string
	Group    string
	Instance nodegroup.InstanceID
	Reason   Reason
}

// Notice is something to tell pods about their wait.
type Notice struct {
	Pods []*corev1.Pod
	// Group is the group that grows for them. If it is empty, nothing is bought.
	Group   string
	Message string
}

// Reason is why a node stays or goes. It is kept in parts, as it is compared at every scan and seldom read.
type Reason struct {
	Code    Code
	Subject string
	Until   time.Time
}

// Code is a kind of Reason.
type Code string

// The codes.
const (
	Unmanaged         Code = "Unmanaged"
	Unmatched         Code = "Unmatched"
	Booting           Code = "Booting"
	NeverJoined       Code = "NeverJoined"
	Missing           Code = "Missing"
	Draining          Code = "Draining"
	Deleting          Code = "Deleting"
	NewerVersion      Code = "NewerVersion"
	ScaleDownDisabled Code = "ScaleDownDisabled"
	ClusterUnhealthy  Code = "ClusterUnhealthy"
	CloudUnreachable  Code = "CloudUnreachable"
	Paused            Code = "Paused"
	Annotated         Code = "Annotated"
	Vetoed            Code = "Vetoed"
	RemovalFailed     Code = "RemovalFailed"
	Utilized          Code = "Utilized"
	MinimumSize       Code = "MinimumSize"
	LastNode          Code = "LastNode"
	NotSafeToEvict    Code = "NotSafeToEvict"
	NoController      Code = "NoController"
	LocalStorage      Code = "LocalStorage"
	SystemPod         Code = "SystemPod"
	LastReplica       Code = "LastReplica"
	JobRunning        Code = "JobRunning"
	BudgetExhausted   Code = "BudgetExhausted"
	BudgetsOverlap    Code = "BudgetsOverlap"
	WouldLoop         Code = "WouldLoop"
	TightFit          Code = "TightFit"
	NoPlaceToMove     Code = "NoPlaceToMove"
	Reserved          Code = "Reserved"
	Buffer            Code = "Buffer"
	UnneededTime      Code = "UnneededTime"
	UnreadyTime       Code = "UnreadyTime"
	DelayAfterAdd     Code = "DelayAfterAdd"
	PaidHour          Code = "PaidHour"
	MonthlyCap        Code = "MonthlyCap"
	NotTried          Code = "NotTried"
	NotDue            Code = "NotDue"
	ExpectedBack      Code = "ExpectedBack"
	OutsideWindow     Code = "OutsideWindow"
	DisruptionLimit   Code = "DisruptionLimit"
	Queued            Code = "Queued"
	Consolidating     Code = "Consolidating"
)

// String is a sentence for an operator.
func (r Reason) String() string {
	subject, until := r.Subject, r.Until.UTC().Format(time.RFC3339)
	switch r.Code {
	case Unmanaged:
		return "it belongs to no node group: " + subject
	case Unmatched:
		return "it matches no machine of the cloud provider"
	case Booting:
		return "it is on its way, and has until " + until
	case NeverJoined:
		return "it did not become a usable node in time"
	case Missing:
		return "the machine has no node; " + subject
	case Draining:
		return "it is being drained because it is " + subject
	case Deleting:
		return "its machine is being deleted"
	case NewerVersion:
		return subject + " was written by a newer version of Trimtab, or is damaged"
	case ScaleDownDisabled:
		return "scale-down is turned off"
	case ClusterUnhealthy:
		return "too many nodes are unready or match no machine"
	case CloudUnreachable:
		return "the cloud provider cannot be read"
	case Paused:
		return "Trimtab is paused"
	case Annotated:
		return "it has the annotation " + marks.KeepAnnotation
	case Vetoed:
		return "the program's policy keeps it: " + subject
	case RemovalFailed:
		return "removing it failed (" + subject + "), and is not tried again before " + until
	case Utilized:
		return "its pods' requests are at or above the utilization threshold"
	case MinimumSize:
		return "its group is at its minimum size"
	case LastNode:
		return "the cluster would have no node without it"
	case NotSafeToEvict:
		return "pod " + subject + " is annotated as not safe to evict"
	case NoController:
		return "pod " + subject + " has no controller to recreate it"
	case LocalStorage:
		return "pod " + subject + " keeps data on the node's disk"
	case SystemPod:
		return "system pod " + subject + " has neither a disruption budget nor another ready replica, so it is not moved before " + until
	case LastReplica:
		return "pod " + subject + " is the only one of its workload's replicas that is ready"
	case JobRunning:
		return "pod " + subject + " runs to completion, and may do so until " + until
	case BudgetExhausted:
		return "disruption budget " + subject + " allows no eviction"
	case BudgetsOverlap:
		return "pod " + subject + " is under several disruption budgets, so it cannot be evicted"
	case WouldLoop:
		return "moving pod " + subject + "'s workload led to a new node, so it is not moved again before " + until
	case TightFit:
		return "its pods only just fit elsewhere, and a drain has lately run out of room after evicting pods, so it is not tried before " + until
	case NoPlaceToMove:
		return "pod " + subject + " fits on no other node"
	case Reserved:
		return "the reservation of " + subject + " needs it"
	case Buffer:
		return "the buffer of free CPU and memory needs it"
	case UnneededTime:
		return "it is unneeded, and must stay so until " + until
	case UnreadyTime:
		return "it is not ready, and has until " + until + " to recover"
	case DelayAfterAdd:
		return "it is unneeded, but a node was added lately, so it stays until " + until
	case PaidHour:
		return "it is " + subject + ", but paid for, so its drain begins at " + until
	case MonthlyCap:
		return "it has reached its monthly price cap and costs nothing, so it stays until " + until
	case NotTried:
		return "a later scan is to try whether its pods fit on other nodes"
	case ExpectedBack:
		return "pods that came at this time an hour ago would need its room"
	case NotDue:
		return "it is paid for, and is drained at " + until + " if its pods then fit on other nodes"
	case OutsideWindow:
		return "it may be drained only in a disruption window, and the next opens at " + until
	case DisruptionLimit:
		return "it waits its turn, as the most nodes that may be drained at once are being drained"
	case Queued:
		return "it is unneeded, and waits for other drains to end"
	case Consolidating:
		return "it is " + subject + " in a consolidation"
	}
	return string(r.Code)
}

// OfPod is a reason whose subject is a pod.
func OfPod(code Code, pod *corev1.Pod) Reason {
	return Reason{Code: code, Subject: pod.Namespace + "/" + pod.Name}
}

// Till returns the reason with the time at which it ends.
func (r Reason) Till(until time.Time) Reason {
	r.Until = until
	return r
}
