package decide

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
)

const stateVersion = 1

// ErrNewerVersion means that stored data must be left as it is.
var ErrNewerVersion = errors.New("written by a newer version of Trimtab")

// storedState is the part of each phase's history that outlives the process, as one JSON object.
type storedState struct {
	Version int `json:"version"`
	cluster.StoredMachines
	scaleup.StoredOrders
	scaledown.StoredRemovals
}

func newDecider(stored storedState) *Decider {
	return &Decider{
		machines:  cluster.NewHistory(stored.StoredMachines),
		placement: placement.NewHistory(),
		orders:    scaleup.NewHistory(stored.StoredOrders),
		removals:  scaledown.NewHistory(stored.StoredRemovals),
	}
}

// Restore starts afresh from what State gave. On an error it changes nothing.
func (d *Decider) Restore(data []byte) error {
	switch version := marks.VersionOf(data); {
	case version > stateVersion:
		return ErrNewerVersion
	case version != stateVersion:
		return errors.New("not a JSON object with a version")
	}
	var stored storedState
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("version %d: %w", stateVersion, err)
	}
	*d = *newDecider(stored)
	return nil
}

// State returns what should outlive the process, or nil if that has not changed since MarkSaved.
func (d *Decider) State() ([]byte, error) {
	if !d.machines.Unsaved && !d.orders.Unsaved && !d.removals.Unsaved {
		return nil, nil
	}
	return json.Marshal(storedState{stateVersion, d.machines.StoredMachines, d.orders.StoredOrders, d.removals.StoredRemovals})
}

// MarkSaved records that the last State has been stored.
func (d *Decider) MarkSaved() {
	d.machines.Unsaved, d.orders.Unsaved, d.removals.Unsaved = false, false, false
}
