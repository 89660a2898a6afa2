package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/scale"
)

const (
	memoryName = "trimtab-autoscaler-state"
	memoryKey  = "state.json"
)

// scan returns how soon another would be of use, or zero if there is no hurry.
func (a *Autoscaler) scan(ctx context.Context) (again time.Duration, err error) {
	began := a.options.Clock.Now()
	a.scanBegan.Store(&began)
	defer func() {
		a.scanBegan.Store(nil)
		a.metrics.scanned(began, a.options.Clock.Now(), err)
	}()
	if err := a.restore(ctx); err != nil {
		return 0, err
	}
	cloudErr := a.refresh(ctx)
	if a.inventory == nil {
		return 0, errors.Join(cloudErr, a.reporter.writeStatus(ctx, a.store(), status{Problem: cloudErr.Error()}))
	}
	groupsErr := a.saveGroups(ctx)
	decisions := a.decide(ctx, cloudErr != nil)
	a.reporter.explain(ctx, decisions)
	var actErr error
	if a.options.DryRun {
		a.reporter.rehearse(ctx, decisions)
	} else {
		actErr = a.act(ctx, decisions)
	}
	a.metrics.observe(decisions)
	report := newStatus(decisions, a.inventory.Ignored, cloudErr)
	return decisions.Again, errors.Join(cloudErr, groupsErr, actErr,
		a.save(ctx), a.ledger.sweep(ctx, a.options.Clock.Now()), a.reporter.writeStatus(ctx, a.store(), report))
}

// refresh keeps the last inventory if the cloud cannot be read.
func (a *Autoscaler) refresh(ctx context.Context) error {
	inventory, err := a.provider.Refresh(ctx)
	if err != nil {
		return fmt.Errorf("reading the node groups: %w", err)
	}
	if a.inventory == nil {
		if err := a.restoreGroups(ctx); err != nil {
			return err
		}
	}
	a.inventory = &inventory
	return nil
}

func (a *Autoscaler) decide(ctx context.Context, cloudUnreachable bool) *scale.Decisions {
	in := &scale.Input{
		Settings:           a.settings,
		Now:                a.options.Clock.Now(),
		Groups:             make([]scale.Group, len(a.inventory.Groups)),
		Ignored:            a.inventory.Ignored,
		CloudStartupTaints: a.inventory.StartupTaints,
		CloudUnreachable:   cloudUnreachable,
		Shapes:             a.shapes,
	}
	for i, g := range a.inventory.Groups {
		in.Groups[i] = scale.Group{ID: g.ID(), Limits: g.Limits(), Template: g.Template(), Instances: g.Instances()}
	}
	in.Reservations, in.UnreadReservation = a.ledger.current(in.Now)
	a.writes.expire(in.Now)
	nodes := a.watcher.listNodes()
	in.Nodes = make([]scale.Node, len(nodes))
	for i, node := range nodes {
		in.Nodes[i].Object = a.writes.latest(node)
		if id, ok := a.provider.Identify(node); ok {
			in.Nodes[i].Instance = id
		}
	}

	a.deciding.Lock()
	defer a.deciding.Unlock()
	a.watcher.observe(ctx, in)
	decisions := scale.Decide(in, a.memory)
	a.book = decisions.Book
	return decisions
}

// remember changes the memory, which quotes read too.
func (a *Autoscaler) remember(change func(*scale.Memory)) {
	a.deciding.Lock()
	defer a.deciding.Unlock()
	change(a.memory)
}

// restore loads what earlier leaders stored. Until it has, nothing is decided.
func (a *Autoscaler) restore(ctx context.Context) error {
	if a.restored {
		return nil
	}
	data, found, err := a.store().read(ctx, memoryName, memoryKey)
	if err != nil {
		return err
	}
	if found {
		a.remember(func(m *scale.Memory) { err = m.Restore([]byte(data)) })
		if a.keepStored = errors.Is(err, scale.ErrNewerVersion); err != nil {
			klog.FromContext(ctx).Error(err, "Starting without the stored state", "configMap", klog.KRef(a.options.Namespace, memoryName), "leftIntact", a.keepStored)
		}
	}
	if err := a.ledger.load(ctx, a.options.Clock.Now()); err != nil {
		return err
	}
	a.restored = true
	return nil
}

func (a *Autoscaler) save(ctx context.Context) (err error) {
	var data []byte
	a.remember(func(m *scale.Memory) {
		if m.Unsaved && !a.keepStored {
			data, err = m.Marshal()
		}
	})
	if data == nil {
		return err
	}
	if err := a.store().write(ctx, document{name: memoryName, key: memoryKey, data: string(data)}); err != nil {
		return err
	}
	a.remember(func(m *scale.Memory) { m.Unsaved = false })
	return nil
}
