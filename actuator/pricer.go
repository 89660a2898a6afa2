package actuator

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

// Pricer is an Actuator that supplies the room that pods run in, and so knows what they cost.
type Pricer interface {
	// Prices returns the price list for one plan. If it fails, a planner may still grow the workload.
	Prices(ctx context.Context, state intent.State) (PriceList, error)
}

// PriceList prices the settings of one workload at one moment. It does no I/O and is not safe for concurrent use.
type PriceList interface {
	// HourlyCost is in dollars. It never falls as replicas or CPU rise.
	HourlyCost(settings intent.Settings) float64
	// Lead is how long new room takes to arrive.
	Lead() time.Duration
	// CPUSizes are the requests that fill a node exactly.
	CPUSizes() []intent.MilliCPU
	// Reserved gives the replicas and CPU for which room is held, or zero Settings.
	Reserved() intent.Settings
	// Provide works out how to get room for the needed settings.
	Provide(needed intent.Settings) Provision
}

// Provision is a PriceList's way of serving the settings that a plan needs.
type Provision struct {
	// Settings are what should run now. They may exceed the needed ones by running pods that cost
	// nothing and by the successors of pods that must move, and fall short of them for lack of room.
	Settings intent.Settings
	// Actions reserve and release the room. They go before the plan's others.
	Actions []Action
	// Remove names the pod that must go, if Settings have one replica fewer so that its neighbours can grow in place.
	Remove string
	// Leaving has the pods in the order in which they should go, if Settings have fewer replicas. It begins with Remove.
	Leaving []string
	// Notes describe them, such as "+1 g6-standard-4".
	Notes []string
	// HourlyCost is the bill once they have taken effect, and HourlyChange the difference that they make.
	HourlyCost, HourlyChange float64
	// Short is how many of the needed pods have no room within the autoscaler's limits,
	// and ShortBecause names the limit if it is known.
	Short        int
	ShortBecause string
	// Declined says that the last plan left out the Actions of its Provision, as when a wrapper drops them.
	// No room is then reserved, so a planner should not wait for any.
	Declined bool
}
