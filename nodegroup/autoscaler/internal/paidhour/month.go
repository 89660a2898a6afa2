package paidhour

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/billing"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// horizon is how far ahead the monthly cap counts towards a node's price. The pods of a later week are not known.
const horizon = 7 * 24 * time.Hour

// capEnds is when the monthly cap stops counting. That is early enough for a node to be found
// unneeded and go within a paid hour before the next month is billed. It is zero if paid time is ignored.
func capEnds(view *cluster.View) time.Time {
	if !view.KeepPaidHour {
		return time.Time{}
	}
	return billing.MonthEnd(view.Now).Add(-2*billingPeriod - view.UnneededTime)
}

// Discount is the share of a managed node's price that its monthly cap waives over the coming week, or the rest of
// the month if that is shorter. It is 0 until the cap is near, and 1 once it is reached.
func Discount(view *cluster.View, n *cluster.Node) float64 {
	price := billing.Price{Hourly: n.Group.Template.HourlyCost, Monthly: n.Group.Template.MonthlyCost}
	until := view.Now.Add(min(horizon, capEnds(view).Sub(view.Now)))
	if !view.Now.Before(until) || n.Instance.Created.IsZero() {
		return 0
	}
	waived := price.Waived(n.Instance.Created, view.Now, until)
	if waived <= 0 {
		return 0
	}
	return waived / (waived + price.Between(n.Instance.Created, view.Now, until))
}

// FreeUntil is until when a managed node that has reached its monthly cap is worth keeping, or zero.
func FreeUntil(view *cluster.View, n *cluster.Node) time.Time {
	if Discount(view, n) < 1 {
		return time.Time{}
	}
	return capEnds(view)
}
