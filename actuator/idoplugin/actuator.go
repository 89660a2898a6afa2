package idoplugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/intent"
)

const (
	// retryAfter is how long an intent plans without a plug-in whose action failed, and
	// the least time before an action that seemed to succeed is performed again.
	retryAfter = 10 * time.Minute
	// forgetAfter drops intents that no longer have passes. The controller reports the end only of those that acted.
	forgetAfter = time.Hour
	// changeUtility is the utility that a change must save, so that two nearly equal settings do not alternate.
	changeUtility = 0.1
)

// pluginActuator is one plug-in. Its setting has the plug-in's name, and the last action performed as its value.
type pluginActuator struct {
	client      *client
	records     records
	utilityCost float64

	mu       sync.Mutex
	subjects map[types.NamespacedName]*subjectState
	swept    time.Time
}

var _ interface {
	actuator.Actuator
	actuator.Applier
	actuator.Observer
	actuator.Estimator
	actuator.Coster
	actuator.Maintainer
	actuator.Forgetter
} = (*pluginActuator)(nil)

// subjectState is what is held for one intent. Its passes never overlap, so only the first two fields are shared.
type subjectState struct {
	// answer is written in the background.
	answer atomic.Pointer[answer]
	// seen is guarded by the actuator's lock.
	seen time.Time

	workload intent.Workload
	// offers are those of the present pass.
	offers          []offer
	last            record
	read, unwritten bool
	// pausedUntil follows a failure.
	pausedUntil time.Time
}

// answer is a plug-in's offers, which hold only while the workload is as it was when the plug-in was asked.
type answer struct {
	offers []offer
	basis  basis
}

type basis struct {
	settings intent.Settings
	revision string
	ready    int32
}

func newActuator(client *client, records records, utilityCost float64) *pluginActuator {
	return &pluginActuator{client: client, records: records, utilityCost: utilityCost, subjects: map[types.NamespacedName]*subjectState{}}
}

func (a *pluginActuator) Name() string            { return a.client.Name }
func (a *pluginActuator) setting() intent.Setting { return intent.Setting(a.client.Name) }

func (a *pluginActuator) Apply(from, to intent.Settings) intent.Settings {
	return from.With(a.setting(), to.Get(a.setting()))
}

// Observe takes up the plug-in's last answer, and asks for the next. It neither waits nor
// fails for the plug-in's sake, as that would harm the plans of every intent.
func (a *pluginActuator) Observe(ctx context.Context, state intent.State) (intent.Settings, error) {
	subject, observation := state.Subject(), state.Observation()
	s, now := a.track(subject, observation.Time), observation.Time
	s.offers = nil
	request := encode(state)
	a.client.effect(subject.Intent, &protocol.EffectRequest{State: request.State, Profiles: request.Profiles})
	if !s.read && !now.Before(s.pausedUntil) {
		var err error
		if s.last, err = a.records.read(ctx, subject); err != nil {
			klog.FromContext(ctx).Error(err, "Planning without a plug-in", "plugin", a.Name())
		}
		if s.read = err == nil; errors.Is(err, errNewerRecord) {
			s.pausedUntil = now.Add(retryAfter)
		}
	}
	settings := state.Settings().With(a.setting(), s.last.Value)
	if now.Before(s.pausedUntil) || !s.read || observation.RollingOut || !observation.MayShrink {
		s.answer.Store(nil)
		return settings, nil
	}
	present := basis{settings, observation.Revision, observation.Ready}
	if last := s.answer.Load(); last != nil && last.basis == present {
		s.offers = last.offers
	}
	if find(s.offers, s.last.Value) != nil && now.Sub(s.last.Time) >= retryAfter {
		// A plug-in offers only changes, so its action has been undone, or failed without a word.
		s.last, s.unwritten, s.offers = record{}, true, nil
		settings = settings.With(a.setting(), "")
		present.settings = settings
	}
	keys := profileKeys(state)
	a.client.ask(subject.Intent, request, func(ctx context.Context, reply *protocol.NextStateReply) {
		offers, problems := decodeOffers(a.Name(), request.State, keys, reply)
		if problems != nil {
			klog.FromContext(ctx).V(1).Info("Ignoring proposals of a plug-in", "plugin", a.Name(), "intent", subject.Intent, "err", problems)
		}
		s.answer.Store(&answer{offers, present})
	})
	return settings, nil
}

// Next proposes nothing until the workload has settled. An offer is compared with a
// measurement, which must show the last change before another is made.
func (a *pluginActuator) Next(_ context.Context, from intent.State, _ actuator.Goal) (steps []actuator.Step, _ error) {
	if !from.Observation().Settled {
		return nil, nil
	}
	s := a.held(from.Subject())
	for _, each := range s.offers {
		if to := from.Settings().With(a.setting(), each.value); to != from.Settings() && each.value != s.last.Value {
			steps = append(steps, actuator.Step{Action: actuator.Action{Actuator: a.Name(), Settings: to}, Disruption: changeUtility * a.utilityCost})
		}
	}
	return steps, nil
}

func (a *pluginActuator) Estimate(subject intent.Subject, settings intent.Settings, objective string) float64 {
	s, value := a.held(subject), settings.Get(a.setting())
	if chosen := find(s.offers, value); chosen != nil && value != s.last.Value && chosen.factors[objective] > 0 {
		return chosen.factors[objective]
	}
	return 1
}

func (a *pluginActuator) HourlyCost(subject intent.Subject, settings intent.Settings) float64 {
	s, value := a.held(subject), settings.Get(a.setting())
	if chosen := find(s.offers, value); chosen != nil && value != s.last.Value {
		return chosen.utility * a.utilityCost
	}
	return s.last.Utility * a.utilityCost
}

// Perform sends the plug-in its own action alone. It does not send one twice, as a plug-in's actions may be relative.
func (a *pluginActuator) Perform(ctx context.Context, state intent.State, action actuator.Action) error {
	subject, now := state.Subject(), state.Observation().Time
	s, value := a.held(subject), action.Settings.Get(a.setting())
	if value == s.last.Value {
		return nil
	}
	chosen := find(s.offers, value)
	if chosen == nil {
		return fmt.Errorf("plug-in %s does not offer %q", a.Name(), value)
	}
	if err := a.client.perform(ctx, &protocol.PerformRequest{State: encode(state).State, Plan: []*protocol.Action{chosen.action}}); err != nil {
		s.pausedUntil = now.Add(retryAfter)
		return err
	}
	s.last = record{Version: recordVersion, Workload: subject.Workload.String(), Value: value, Utility: chosen.utility, Time: now.UTC()}
	s.offers, s.unwritten = nil, true
	return nil
}

// Maintain stores the record. In Perform, that would make the Intent stale for the plan's later actions.
func (a *pluginActuator) Maintain(ctx context.Context, state intent.State) error {
	s := a.held(state.Subject())
	if !s.unwritten {
		return nil
	}
	err := a.records.write(ctx, state.Subject().Intent, s.last)
	s.unwritten = err != nil
	return err
}

// Forget leaves the workload as the plug-in set it, since the protocol has no way to undo an action.
func (a *pluginActuator) Forget(_ context.Context, subject intent.Subject) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.subjects, subject.Intent)
	return nil
}

// track returns the state of a subject that is having a pass.
func (a *pluginActuator) track(subject intent.Subject, now time.Time) *subjectState {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.subjects[subject.Intent]
	if s == nil || s.workload != subject.Workload {
		s = &subjectState{workload: subject.Workload}
		a.subjects[subject.Intent] = s
	}
	if s.seen = now; now.Sub(a.swept) >= forgetAfter {
		maps.DeleteFunc(a.subjects, func(_ types.NamespacedName, each *subjectState) bool { return now.Sub(each.seen) > forgetAfter })
		a.swept = now
	}
	return s
}

// held returns a subject's state, which is empty if it has not been observed.
func (a *pluginActuator) held(subject intent.Subject) *subjectState {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.subjects[subject.Intent]; s != nil {
		return s
	}
	return &subjectState{}
}
