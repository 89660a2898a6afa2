package scaledown

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

const (
	// loopWindow is how soon after a drain a purchase for the same pods counts as its result.
	loopWindow  = 5 * time.Minute
	firstLoop   = 6 * time.Hour
	longestLoop = 7 * 24 * time.Hour
	// loopKept is how long after its end a loop's back-off still lengthens the next.
	loopKept = 7 * 24 * time.Hour
)

// History is what one scan's scale-down passes on to the next.
type History struct {
	StoredRemovals
	// Unsaved is set when StoredRemovals changes.
	Unsaved bool

	evicted map[types.UID]eviction // by controller
	// replicas is how many each workload had when the drains under way evicted one.
	replicas  map[census.Workload]int
	search    search
	stuck     stuckNodes
	recurring recurringLoad
	margin    bufferMargin
	peaks     reservedPeaks
}

// StoredRemovals is the part of History that outlives the process.
type StoredRemovals struct {
	// Loops are by the controller whose pods needed a new node when they were moved.
	Loops         map[types.UID]backoff.Backoff `json:"loops,omitempty"`
	Consolidation consolidationState            `json:"consolidation,omitzero"`
	// TightDrains holds back the drains whose pods only just fit, after one has evicted pods in vain.
	TightDrains backoff.Backoff `json:"tightDrains,omitzero"`
}

// eviction is a drain's latest eviction of some of a controller's ordinary pods.
type eviction struct {
	at    time.Time
	grace time.Duration
	// replicas and bound are how many pods the controller had then, and how many had a node.
	replicas, bound int
}

// NewHistory begins from what an earlier process stored, which is zero on a first start.
func NewHistory(stored StoredRemovals) *History {
	if stored.Loops == nil {
		stored.Loops = map[types.UID]backoff.Backoff{}
	}
	return &History{StoredRemovals: stored, evicted: map[types.UID]eviction{}, replicas: map[census.Workload]int{}, peaks: reservedPeaks{}}
}

// Forget drops what no longer matters, so that the history does not grow with time.
func (h *History) Forget(now time.Time) {
	loops := len(h.Loops)
	maps.DeleteFunc(h.Loops, func(_ types.UID, b backoff.Backoff) bool { return now.Sub(b.Until) > loopKept })
	maps.DeleteFunc(h.evicted, func(_ types.UID, e eviction) bool { return now.Sub(e.at) > e.grace+loopWindow })
	h.Unsaved = h.Unsaved || loops != len(h.Loops)
	if now.Sub(h.TightDrains.Until) > tightWaitKept {
		h.forgetTightDrains(now)
	}
}

// Replacing names the machines of the consolidation under way.
func (h *History) Replacing() cluster.Replacing { return h.Consolidation.Replacing }

// AddReplacements records the machines that were made for it.
func (h *History) AddReplacements(made []nodegroup.InstanceID) {
	h.Consolidation.New = append(h.Consolidation.New, made...)
}

func (h *History) noteReplicas(workload census.Workload, replicas int) {
	h.replicas[workload] = max(h.replicas[workload], replicas)
}

func (h *History) noteEviction(view *cluster.View, class *census.Class) {
	if last := h.evicted[class.Controller]; class.Controller != "" && !last.at.Equal(view.Now) {
		replicas, bound := view.Controlled(class.Controller)
		h.evicted[class.Controller] = eviction{view.Now, min(class.Grace, view.MaxGrace), max(replicas, last.replicas), bound}
	}
}

// noteLoops stops moving a workload if a node is bought for pods that a drain has just evicted.
// The scheduler did not place them as the trial did, and would not the next time either.
func (h *History) noteLoops(view *cluster.View, boughtFor []*census.Class) {
	for _, class := range boughtFor {
		evicted, ok := h.evicted[class.Controller]
		if !ok {
			continue
		}
		if replicas, _ := view.Controlled(class.Controller); replicas <= evicted.replicas {
			h.Loops[class.Controller] = h.Loops[class.Controller].Extended(view.Now, firstLoop, longestLoop, "")
			h.Unsaved = true
		}
	}
}
