package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/controller/internal/safety"
	"github.com/trimtab-go/trimtab/intent/controller/internal/schedule"
	"github.com/trimtab-go/trimtab/intent/controller/internal/sizing"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// perform carries out the actions in order, up to the first that fails or is refused.
func (p *pass) perform(ctx context.Context, measured intent.State, actions []actuator.Action) error {
	result := &p.result
	if excess := safety.CheckQuotas(actions, &result.Bounds, &p.target.admitted); excess != nil {
		p.refuseSize(result.Settings.CPU, excess.Size, excess.Quota)
		return excess.Err()
	}
	for i, action := range actions {
		performer := p.parts.Actuators.Named(action.Actuator)
		if performer == nil {
			return fmt.Errorf("%s: the controller has no actuator named %q", result.Steps[i], action.Actuator)
		}
		err := p.performOne(ctx, performer, intent.Derive(measured, intent.WithSettings(result.Settings)), action)
		p.parts.Metrics.CountAction(action.Actuator, err)
		if err != nil {
			return fmt.Errorf("%s: %w", result.Steps[i], err)
		}
		result.Settings = action.Settings
		result.Outcome.Performed++
	}
	return nil
}

func (p *pass) performOne(ctx context.Context, performer *plugin.Actuator, state intent.State, action actuator.Action) error {
	if err := fence.Check(ctx); err != nil {
		return err
	}
	if latest, ok := p.parts.Caches.Intent(p.name); !ok || !spec.Same(latest, p.object) {
		return safety.Refuse("the intent changed while the plan was made")
	}
	if err := safety.CheckAction(state, action, performer.SetsReplicas, p.imposed); err != nil {
		return err
	}
	from, to, earlierCPU := state.Settings(), action.Settings, p.status.Current.CPU
	if to.CPU != from.CPU && p.sizesCPU() {
		if err := p.resizePlanned(ctx, from.CPU, to.CPU); err != nil || performer.SetsCPU && !performer.SetsReplicas {
			return err
		}
		from.CPU = to.CPU
		state = intent.Derive(state, intent.WithSettings(from))
	}
	if to.CPU != from.CPU {
		p.target.resizedRevision = p.target.revision.Name
		if err := p.recordSize(ctx, to.CPU); err != nil {
			p.status.Current.CPU = earlierCPU
			return err
		}
	}
	if to.Replicas != from.Replicas {
		// The actuator must know the count that it replaces, with any replicas that are refused.
		from.Replicas = p.specReplicas
		state = intent.Derive(state, intent.WithSettings(from))
	}
	err := performer.Perform(ctx, state, action)
	if err != nil {
		p.status.Current.CPU = earlierCPU
	}
	if to.CPU != from.CPU {
		p.learnFromResize(ctx, from.CPU, to.CPU, err)
	}
	if to.Replicas != from.Replicas {
		p.target.writes.Wrote(p.workload, from.Replicas, to.Replicas, p.parts.Clock.Now(), err)
		p.specReplicas = to.Replicas
	}
	return err
}

// recordSize stores a size before any pod gets it. Otherwise a controller that died
// in between would leave a successor that sets the pods back.
func (p *pass) recordSize(ctx context.Context, size intent.MilliCPU) error {
	p.status.Current.CPU = p.container.Status(size)
	if err := p.parts.Statuses.Write(ctx, p.object, &p.status, p.result.Time); err != nil {
		return fmt.Errorf("cannot record the size: %w", err)
	}
	return nil
}

func (p *pass) learnFromResize(ctx context.Context, from, to intent.MilliCPU, err error) {
	switch resizes := &p.target.resizes; {
	case err == nil:
		resizes.Succeeded()
	case ctx.Err() == nil && (errors.Is(err, actuator.ErrNotAdmitted) || resizes.Failed()):
		p.refuseSize(from, to, admission.FailedResize(to, err))
	}
}

// refuseSize bounds the size, and brings another pass at once so that replicas are added instead.
func (p *pass) refuseSize(from, to intent.MilliCPU, cause admission.Cause) {
	now := p.parts.Clock.Now()
	p.target.resizes.Refused(from, to, cause, now)
	p.parts.Queue.PassForError(p.name, now)
}

// fallBack follows pods that cannot get the chosen size. Plans may go no further for a while, so they add replicas instead.
func (p *pass) fallBack(ctx context.Context, stuck error) {
	result, chosen := &p.result, p.result.Settings.CPU
	fallback := sizing.FallBack(p.container, &result.Snapshot, chosen, stuck)
	if fallback.Size != chosen {
		// A failed write is made good by the report that follows.
		_ = p.recordSize(ctx, fallback.Size)
		result.Settings.CPU, p.target.applied.Observation.Settings.CPU = fallback.Size, fallback.Size
		step, why := fmt.Sprintf("cpu %v→%v", chosen, fallback.Size), fmt.Sprintf("%d of %d ready pods cannot get more: %v", fallback.TooSmall, p.pods.Ready, stuck)
		p.record(ctx, decisions.New(result.Time, decisions.Undo, []string{step}, why, nil).Given(result))
		p.parts.Events.Send(ctx, p.object, events.Warning(events.ResizeUndone, step+": "+why))
		p.parts.Queue.Now(schedule.Task{Name: p.name})
	}
	p.target.resizes.Refused(fallback.Size, fallback.Refused, admission.FailedResize(chosen, stuck), result.Time)
}

// upkeep lets the actuators tend new pods without waiting for the next pass.
func (t *tracked) upkeep(ctx context.Context) {
	if t.target == nil || t.target.applied == nil {
		return
	}
	snapshot, now := *t.target.applied, t.parts.Clock.Now()
	w, ok := t.parts.Caches.Workload(t.target.workload)
	// Another template may call for other settings, which only a pass can work out. This
	// is also the only time that a new pod is seen as it was admitted, before its resize.
	if !ok || admission.Container(&w.Template.Spec, snapshot.Subject.Container) == nil ||
		t.updateTemplate(w, snapshot.Subject.Container, now) || t.target.revision.Name != snapshot.Observation.Revision {
		t.parts.Queue.PassNow(t.name)
		return
	}
	snapshot.Observation.Time, snapshot.Pods = now, t.podStates(w.Pods, now)
	// The next pass deals with a pod that is stuck.
	within(ctx, func(ctx context.Context) {
		_ = t.maintain(ctx, snapshot.State())
		t.maintainSizes(ctx, w.Pods, now)
	})
}

// maintain runs the actuators' upkeep and reports its failures. It returns the one, if any, that says that a pod cannot get its size.
func (t *tracked) maintain(ctx context.Context, state intent.State) (stuck error) {
	if !t.mayChange(ctx) {
		return nil
	}
	// The size is ours to keep only if one was chosen, or a failed resize must be undone.
	// Otherwise a release's request would reach the pods that it has yet to replace.
	keepSize := !t.sizesCPU() && (t.status.Current.CPU != nil || t.target.resizedRevision == state.Observation().Revision)
	for _, err := range t.parts.Actuators.Maintain(ctx, state, t.target.unobserved, keepSize) {
		t.warn(ctx, events.UpkeepFailed, err.Error())
		if sizing.IsStuck(err) {
			stuck = errors.Unwrap(err)
		}
	}
	return stuck
}
