package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
)

const (
	stateName = "trimtab-autoscaler-state"
	stateKey  = "state.json"
)

// scan returns how soon another would be of use, or zero if there is no hurry.
func (a *Autoscaler) scan(ctx context.Context) (again time.Duration, err error) {
	began := a.options.Clock.Now()
	a.scanBegan.Store(&began)
	defer func() {
		a.scanBegan.Store(nil)
		a.metrics.scanned(began, a.options.Clock.Now(), err)
		if errors.Is(err, errChanged) {
			a.forget()
		}
	}()
	if err := a.restore(ctx); err != nil {
		return 0, err
	}
	cloudErr := a.refresh(ctx)
	pausedBy, actCtx := a.pausedBy(), ctx
	a.reporter.notePause(ctx, pausedBy)
	a.metrics.paused.Set(oneIf(pausedBy != ""))
	var prolongErr error
	if pausedBy == "" {
		actCtx = a.untilPaused(ctx)
	} else {
		prolongErr = a.ledger.prolong(ctx, a.options.Clock.Now())
	}
	if a.inventory == nil {
		return 0, errors.Join(cloudErr, prolongErr, a.reporter.writeStatus(ctx, a.store(), status{Problem: cloudErr.Error()}))
	}
	groupsErr := a.saveGroups(ctx)
	if errors.Is(groupsErr, errChanged) {
		return 0, groupsErr
	}
	decisions := a.decide(ctx, cloudErr != nil, pausedBy != "")
	a.reporter.explain(ctx, decisions)
	var actErr error
	if a.options.DryRun {
		a.reporter.logDryRun(ctx, decisions)
	} else {
		actErr = a.act(actCtx, decisions)
	}
	a.metrics.observe(decisions)
	report := newStatus(decisions, a.inventory.Ignored, cloudErr)
	return decisions.Again, errors.Join(cloudErr, prolongErr, groupsErr, actErr,
		a.save(ctx), a.ledger.sweep(ctx, a.options.Clock.Now()), a.reporter.writeStatus(ctx, a.store(), report))
}

// refresh keeps the last inventory if the cloud cannot be read.
func (a *Autoscaler) refresh(ctx context.Context) error {
	inventory, err := a.provider.Refresh(ctx)
	if err != nil {
		return fmt.Errorf("reading the node groups: %w", err)
	}
	if a.inventory == nil {
		if inventory, err = a.restoreGroups(ctx, inventory); err != nil {
			return err
		}
	}
	a.inventory = &inventory
	return nil
}

func (a *Autoscaler) decide(ctx context.Context, cloudUnreachable, paused bool) *decide.Decisions {
	in := &decide.Input{Input: cluster.Input{
		Settings:           a.settings,
		Now:                a.options.Clock.Now(),
		GroupInfos:         make([]cluster.GroupInfo, len(a.inventory.Groups)),
		Ignored:            a.inventory.Ignored,
		CloudStartupTaints: a.inventory.StartupTaints,
		CloudUnreachable:   cloudUnreachable,
		Paused:             paused,
		Shapes:             a.shapes,
		Advise:             a.options.Policy.advisor(ctx),
	}}
	in.MaxNodes = a.maxNodes()
	for i, g := range a.inventory.Groups {
		in.GroupInfos[i] = groupInfo(g)
		in.GroupInfos[i].Rank = a.options.Policy.rank(ctx, g)
	}
	in.Reservations, in.UnreadReservation = a.ledger.current(in.Now)
	a.writes.expire(in.Now)
	nodes := a.watcher.listNodes()
	in.NodeInfos = make([]cluster.NodeInfo, len(nodes))
	for i, node := range nodes {
		in.NodeInfos[i].Object = a.writes.latest(node)
		if id, ok := a.provider.Identify(node); ok {
			in.NodeInfos[i].Instance = id
		}
	}

	in.WasEvicted, in.LoadBalancers = a.writes.wasEvicted, a.loadBalancers(ctx, in.Now, in.NodeInfos)
	a.watcher.observe(ctx, &in.Input)
	decisions := a.decider.Decide(in)
	a.publishQuotes()
	return decisions
}

// maxNodes is the lower of the operator's limit and the cloud's, or 0 if there is neither.
func (a *Autoscaler) maxNodes() int {
	own, clouds := a.settings.MaxNodes, 0
	if limited, ok := nodegroup.As[nodegroup.Limited](a.provider); ok {
		clouds = max(limited.MaxNodes(), 0)
	}
	return min(cmp.Or(own, clouds), cmp.Or(clouds, own))
}

// record keeps quotes out, as it changes the layout that they are read from.
func (a *Autoscaler) record(outcome decide.Outcome) {
	a.quoting.Lock()
	defer a.quoting.Unlock()
	a.decider.Record(outcome)
}

// restore loads what earlier leaders stored. Until it has, nothing is decided.
func (a *Autoscaler) restore(ctx context.Context) error {
	if a.restored {
		return nil
	}
	data, found, err := a.store().read(ctx, stateName, stateKey)
	if err != nil {
		return err
	}
	if found {
		err = a.decider.Restore([]byte(data))
		if a.keepStored = errors.Is(err, decide.ErrNewerVersion); err != nil {
			klog.FromContext(ctx).Error(err, "Starting without the stored state", "configMap", klog.KRef(a.options.Namespace, stateName), "leftIntact", a.keepStored)
		}
	}
	if err := a.ledger.load(ctx, a.options.Clock.Now()); err != nil {
		return err
	}
	a.restored = true
	return nil
}

func (a *Autoscaler) save(ctx context.Context) error {
	if a.keepStored {
		return nil
	}
	data, err := a.decider.State()
	if data == nil {
		return err
	}
	if err := a.store().write(ctx, document{name: stateName, key: stateKey, data: string(data)}); err != nil {
		return err
	}
	a.decider.MarkSaved()
	return nil
}
