package nodegroup

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrUnavailable is returned by a Capacity that has no current view of the
// cluster: before its first scan, or while another process leads.
var ErrUnavailable = errors.New("the node autoscaler has no current view of the cluster")

// Capacity lets a planner price, hold and give back room for pods, without
// placeholder pods. It is safe for concurrent use.
type Capacity interface {
	// Quote describes the room open to a workload as of the last scan. It does no I/O.
	Quote(ctx context.Context, demand Demand) (Quote, error)
	// Reserve replaces the owner's reservation. The next scan acts on it, and it
	// survives a restart. Repeating it renews it, and is cheap.
	Reserve(ctx context.Context, reservation Reservation) error
	// Cancel ends the owner's reservation, if it has one. Its pods are ordinary pods again.
	Cancel(ctx context.Context, owner string) error
}

// Demand identifies a workload's pods and gives their shape.
type Demand struct {
	// Owner is a stable name for the caller, such as an intent's namespace/name.
	Owner     string
	Namespace string
	Selector  *metav1.LabelSelector
	// Template counts at no less than the workload's newest pods requested when they were admitted.
	Template *corev1.PodTemplateSpec
	// Sized says that the owner sets its pods' requests, so that Template alone says what a new pod asks for.
	// A running pod may be smaller. It needs no further room where it is, but no node is removed unless
	// the others hold all the pods at the size of Template. With a Handover and MaySurge, it also
	// lets the autoscaler replace the nodes that the workload shares with others by cheaper ones.
	Sized bool
	// WorkloadKind and WorkloadName, such as Deployment and web, narrow the demand to the pods that
	// this workload owns. If both are empty, it covers every pod that Selector matches.
	WorkloadKind, WorkloadName string
	// Through names the objects that make the pods of a workload of a custom kind, such as a Rollout's
	// ReplicaSets, since the autoscaler sees only the pods. If it is set, Selector may be empty.
	Through *Owners
}

// Owners are objects in a Demand's namespace.
type Owners []Owner

// Owner is a Deployment, or any object that is the controller of pods.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Claim is the room that a reservation holds.
type Claim struct {
	// Pods is an absolute total that includes the workload's running and pending
	// pods. Those above it are spare: nothing is bought for them, and they are
	// evicted before anything is bought for another workload.
	Pods int
	// MilliCPU is a whole pod's request. A pod counts at the larger of this and its template's.
	MilliCPU int64
	// Memory is the same for memory, in bytes.
	Memory int64
	// Release names nodes that the owner gives back. Their room does not count
	// towards Pods, so replacements are bought if need be. Each goes as its paid hour
	// ends, however full of spare pods, once Pods fit on the other usable nodes.
	// Disruption budgets and blockers still keep it.
	Release []InstanceID
	// Handover, if above 0, says that the owner replaces its own pods before they go, and
	// needs about this long. A draining node leaves the owner's quotes at once, but its ready
	// pods are evicted only when Handover has passed. Pods on a draining node do not count
	// towards Pods, so the owner adds their replacements without raising it.
	//
	// Such pods do not count towards a node's utilization either. A node whose other pods are
	// under the threshold goes as its paid hour ends, if all that it holds fits on the others.
	Handover time.Duration
}

// Reservation holds room for a workload.
type Reservation struct {
	Demand
	Claim
	// Priority orders reservations when nodes or money are short: the highest is granted first.
	Priority float64
	// MinPods is how many of its running pods a higher priority cannot displace. It is no claim on
	// further room against a higher priority, but comes before what an equal one wants above its own.
	MinPods int
	// MaySurge says that during a Handover the owner can run a pod more than Pods. A disruption
	// budget that allows no eviction then does not keep a node, if one more ready pod would lift it.
	MaySurge bool
	// SizeOnly holds no room and makes no pod spare, so Pods must be 0. It is for an owner that sizes pods but does not
	// choose their number. Drains then count each pod at no less than its Template and the Claim's CPU and memory.
	SizeOnly bool
	// TTL is how long the reservation lasts unless it is renewed.
	TTL time.Duration
}

// Quote is the room open to one workload, from which Price works out what any
// number of its pods would cost. Its slices are shared: never modify them.
type Quote struct {
	// Nodes are running or on their way, can host the pods, and are not being drained.
	Nodes []NodeOffer
	// Groups can supply further such nodes now.
	Groups []GroupOffer
	// TemplateMilliCPU is a whole pod's request in the template, or as admitted if that is more.
	TemplateMilliCPU int64
	// TemplateMemory is the same for memory, in bytes. For pods that need more, see [Quote.WithMemory].
	TemplateMemory int64
	// Lead is how long nodes have taken from order to usable, or a cautious guess until one has.
	Lead time.Duration
	// Held is the owner's present claim, or the zero Claim.
	Held Claim
	// Cap is nil unless the operator limits what may be reserved. Pods above it get
	// no room, whatever Nodes and Groups offer: see [Quote.MaxPods].
	Cap *Cap
}

// Cap is the most that one workload may reserve.
type Cap struct {
	// MilliCPU is for all of its pods together.
	MilliCPU int64
	// Reason names the limit, in words for the workload's owner.
	Reason string
}

// Room is what a node has for one workload, were none of its pods there: what is left
// by DaemonSets, ordinary pods (waiting ones too) and other owners' granted reservations.
// On a node that would admit no new pod, it is what the owner's reserved pods have there.
type Room struct {
	MilliCPU int64
	// Memory is in bytes.
	Memory int64
	// Pods is how many pods fit by every rule but CPU: memory, ports, affinity and so on.
	Pods int
}

// NodeOffer is room on a node that is already paid for.
type NodeOffer struct {
	// Name is empty until the node has registered.
	Name string
	// Instance and Group are empty for a node that the autoscaler does not manage.
	Instance InstanceID
	Group    string
	Room     Room
	// Lent is the part of Room that other owners' spare pods are using.
	Lent Room
	// HourlyCost is what releasing the node would save. It is 0 if the node would
	// stay anyway: for other pods, a blocker or its group's minimum. It is also 0
	// while the node is free, having reached its monthly cap.
	HourlyCost float64
	// Preferred says that the policy ranks its group before those on offer, so no purchase should replace it.
	Preferred bool
	// Usable is false while the node is on its way.
	Usable bool
	// PaidUntil is when its drain would begin if it were released.
	PaidUntil time.Time
}

// GroupOffer is room on nodes that could be bought.
type GroupOffer struct {
	Group      string
	Room       Room
	HourlyCost float64
	// Available is how many the group, node and cost limits allow, if no other group grows.
	Available int
}
