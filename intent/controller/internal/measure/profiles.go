package measure

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// Profiles remembers how each KPIProfile resolved. It is safe for concurrent use.
type Profiles struct {
	meter *kpi.Meter

	mu       sync.Mutex
	resolved map[types.NamespacedName]*Profile
	// unreported holds the profiles whose status has yet to be compared with their resolution.
	unreported map[types.NamespacedName]bool
}

// Profile is one generation of a KPIProfile, as it resolved.
type Profile struct {
	Object *v1alpha1.KPIProfile
	Metric kpi.Metric
	Err    error

	longestRange time.Duration
}

// NewProfiles returns Profiles that resolve through the meter.
func NewProfiles(meter *kpi.Meter) *Profiles {
	return &Profiles{meter: meter, resolved: map[types.NamespacedName]*Profile{}, unreported: map[types.NamespacedName]bool{}}
}

// Resolve works out each generation of a profile once, and marks it as unreported. Reporting only
// once keeps two controllers that disagree about a profile from rewriting its status for ever.
func (p *Profiles) Resolve(object *v1alpha1.KPIProfile) *Profile {
	name := names.Of(object)
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.resolved[name]; known != nil && spec.Same(known.Object, object) {
		return known
	}
	fresh := &Profile{Object: object}
	fresh.Metric, fresh.Err = p.meter.Resolve(kpi.Profile{
		Name: name.String(), Type: object.Spec.Type, Minimize: object.Spec.Minimize,
		Query: object.Spec.Query, Endpoint: object.Spec.Props.Endpoint,
	})
	fresh.longestRange = longestRange(fresh.Metric)
	p.resolved[name], p.unreported[name] = fresh, true
	return fresh
}

// Forget drops a profile.
func (p *Profiles) Forget(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.resolved, name)
	delete(p.unreported, name)
}

// Reported notes that a profile's status is up to date, unless the profile has changed again meanwhile.
func (p *Profiles) Reported(done *Profile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if name := names.Of(done.Object); p.resolved[name] == done {
		delete(p.unreported, name)
	}
}

// Unreported names the profiles whose status may be out of date, in order.
func (p *Profiles) Unreported() []types.NamespacedName {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.unreported), names.Compare)
}
