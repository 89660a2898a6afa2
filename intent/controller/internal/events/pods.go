package events

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const oomKilled = "OOMKilled"

// OfPods returns the Events for kills that are new, and for a webhook that fails. They count as sent.
func (h *History) OfPods(current *v1alpha1.IntentStatus, now time.Time) (events []Event) {
	count := status.KillCount(current.MemoryKills)
	if count < h.kills {
		h.kills = 0 // The record has begun afresh.
	}
	// Kills that must wait for their Event are counted in the next.
	if fresh := count - h.kills; fresh > 0 && h.Allow(oomKilled, now) {
		message := status.DescribeKill(current.MemoryKills)
		if h.kills = count; fresh > 1 {
			message += fmt.Sprintf("; it is the last of %d new kills", fresh)
		}
		events = append(events, Warning(oomKilled, message))
	}
	sized := meta.FindStatusCondition(current.Conditions, v1alpha1.ConditionNewPodsSized)
	if sized != nil && (sized.Reason == v1alpha1.ReasonWebhookDown || sized.Reason == v1alpha1.ReasonWebhookMissed) && h.allowAfter(reminderDelay, sized.Reason, now) {
		events = append(events, Warning(sized.Reason, sized.Message))
	}
	return events
}
