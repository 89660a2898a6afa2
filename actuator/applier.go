package actuator

import "github.com/trimtab-go/trimtab/intent"

// Applier is an Actuator that says which settings it changes. The controller takes any
// other to change all in which an action's settings differ from the present ones.
type Applier interface {
	// Apply returns from with the actuator's own settings taken from to. It does no I/O.
	Apply(from, to intent.Settings) intent.Settings
}
