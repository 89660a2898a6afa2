package idoplugin

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
)

const (
	// maxOffers is as many as IDO takes from one reply.
	maxOffers = 10
	// maxValueLength keeps a setting short enough for a status and an annotation.
	maxValueLength = 200
	// maxFactor bounds an offer's effect either way. A plug-in's model may know nothing of
	// the load, and then credits its setting with the end of any overload.
	maxFactor = 4
)

// offer is one change that a plug-in proposes.
type offer struct {
	// value is the setting that stands for the action, such as "option:COS1".
	value   string
	action  *protocol.Action
	utility float64
	// factors are the predicted values over the measured ones, by the objective's name.
	factors map[string]float64
}

// decodeOffers returns the usable offers of a reply, and says why the others are not.
// keys has the profile's key of each objective.
func decodeOffers(plugin string, measured *protocol.State, keys map[string]string, reply *protocol.NextStateReply) (offers []offer, problems error) {
	states, utilities, actions := reply.GetStates(), reply.GetUtilities(), reply.GetActions()
	if len(states) != len(actions) || len(utilities) != len(actions) {
		return nil, fmt.Errorf("the reply has %d states, %d utilities and %d actions", len(states), len(utilities), len(actions))
	}
	for i, action := range actions[:min(len(actions), maxOffers)] {
		each := offer{value: describe(plugin, action), action: action, utility: max(utilities[i], 0), factors: map[string]float64{}}
		if err := each.check(measured, states[i]); err != nil {
			problems = errors.Join(problems, fmt.Errorf("%.64q: %w", each.value, err))
			continue
		}
		if action.Properties == nil {
			action.Properties = &protocol.Properties{} // IDO's stub crashes without them.
		}
		for name, key := range keys {
			predicted, ok := states[i].GetIntent().GetObjectives()[key]
			if now := measured.GetIntent().GetObjectives()[key]; ok && predicted >= 0 && now > 0 {
				each.factors[name] = min(max(predicted/now, 1.0/maxFactor), maxFactor)
			}
		}
		if find(offers, each.value) == nil {
			offers = append(offers, each)
		}
	}
	return offers, problems
}

// check refuses an offer that is malformed, or that changes what the controller plans itself.
func (o offer) check(measured, predicted *protocol.State) error {
	switch {
	case o.value == "" || len(o.value) > maxValueLength:
		return fmt.Errorf("an action needs a name, and at most %d bytes with its properties", maxValueLength)
	case math.IsNaN(o.utility) || math.IsInf(o.utility, 0):
		return fmt.Errorf("its utility is %v", o.utility)
	case len(predicted.GetPods()) > 0 && len(predicted.GetPods()) != len(measured.GetPods()):
		return errors.New("it changes the number of pods")
	}
	for key, amount := range predicted.GetResources() {
		if _, resource, _ := strings.Cut(key, "_"); strings.HasPrefix(resource, "cpu_") && amount != measured.GetResources()[key] {
			return errors.New("it changes the pods' CPU")
		}
	}
	return checkNotReplaced(o.action.GetName())
}

// describe lists an action's properties, after its name if that is not the plug-in's.
func describe(plugin string, action *protocol.Action) string {
	var parts []string
	if properties := action.GetProperties(); properties.GetType() == protocol.Properties_INTEGERS {
		parts = pairs(properties.GetIntegers())
	} else {
		parts = pairs(properties.GetStrings())
	}
	if action.GetName() != plugin || len(parts) == 0 {
		parts = slices.Insert(parts, 0, action.GetName())
	}
	return strings.Join(parts, ",")
}

func pairs[T int64 | string](properties map[string]T) (sorted []string) {
	for name, value := range properties {
		sorted = append(sorted, fmt.Sprintf("%s:%v", name, value))
	}
	slices.Sort(sorted)
	return sorted
}

func find(offers []offer, value string) *offer {
	if i := slices.IndexFunc(offers, func(each offer) bool { return each.value == value }); i >= 0 {
		return &offers[i]
	}
	return nil
}
