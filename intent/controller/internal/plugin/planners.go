package plugin

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/trimtab-go/trimtab/planner"
)

// Planner is one planner, with the optional interfaces that it has. Those that it lacks are nil.
type Planner struct {
	planner.Planner
	// Name is empty for the default planner.
	Name        string
	Memory      planner.Memory
	Reviewer    planner.Reviewer
	Forgetter   planner.Forgetter
	WarmStarter planner.WarmStarter
}

// Planners are a controller's planners, by the names that an intent may give. The default one is under "".
type Planners map[string]*Planner

// NewPlanners returns an error for a nil planner, or a name that no intent could give.
func NewPlanners(byDefault planner.Planner, named map[string]planner.Planner) (Planners, error) {
	all := Planners{"": newPlanner("", byDefault)}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		switch each, faults := named[name], content.IsDNS1123Label(name); {
		case len(faults) > 0:
			return nil, fmt.Errorf("%q cannot name a planner: %s", name, strings.Join(faults, "; "))
		case each == nil:
			return nil, fmt.Errorf("the planner %q is nil", name)
		case reflect.ValueOf(each).Comparable() && each == byDefault:
			// An intent that comes to name the default planner keeps what that has learned.
			all[name] = all[""]
		default:
			all[name] = newPlanner(name, each)
		}
	}
	return all, nil
}

func newPlanner(name string, own planner.Planner) *Planner {
	p := &Planner{Planner: own, Name: name}
	p.Memory, _ = planner.As[planner.Memory](own)
	p.Reviewer, _ = planner.As[planner.Reviewer](own)
	p.Forgetter, _ = planner.As[planner.Forgetter](own)
	p.WarmStarter, _ = planner.As[planner.WarmStarter](own)
	return p
}

// Names returns the names that an intent may give, in order.
func (p Planners) Names() []string { return slices.Sorted(maps.Keys(p))[1:] }

// Learn reports whether any of them has a Memory.
func (p Planners) Learn() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p)), func(each *Planner) bool { return each.Memory != nil })
}
