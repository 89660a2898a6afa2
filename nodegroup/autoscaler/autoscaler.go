package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/quote"
)

const (
	// A scan that a pod brings forward waits until no more pods arrive, so that pods made together are packed together.
	quietWait     = 750 * time.Millisecond
	maxQuietWaits = 4
	// scanTimeout ends a scan that a silent server holds up.
	scanTimeout = 5 * time.Minute
)

// Autoscaler sizes a provider's node groups to a cluster's pods and reservations.
// It is safe for concurrent use. Either call Start once, or call Scan for each scan.
type Autoscaler struct {
	client   kubernetes.Interface
	provider nodegroup.Provider
	options  Options
	settings cluster.Settings
	lease    kube.Lease
	shapes   *fit.Shapes
	metrics  *metrics
	ledger   *ledger
	wake     chan struct{}

	// revisions belongs to the store.
	revisions sync.Map
	started   atomic.Bool
	scanBegan atomic.Pointer[time.Time]

	// scanning is held for a whole scan, and guards the fields down to the next lock.
	scanning  sync.Mutex
	watcher   *watcher
	inventory *nodegroup.Inventory // nil until the cloud has been read
	restored  bool
	// keepStored is set if the stored state is of a newer version.
	keepStored bool
	groups     storedGroups
	writes     *recentWrites
	services   listedServices
	reporter   *reporter
	decider    *decide.Decider

	// quoting is held neither during I/O nor while a scan decides, so that quotes wait for neither.
	quoting sync.Mutex
	quoter  *quote.Quoter // nil until a scan has decided
}

var _ nodegroup.Capacity = (*Autoscaler)(nil)

// New checks the options and returns an Autoscaler. It does no I/O.
func New(client kubernetes.Interface, provider nodegroup.Provider, options Options) (*Autoscaler, error) {
	if client == nil || provider == nil {
		return nil, errors.New("the autoscaler needs a Kubernetes client and a provider")
	}
	options = options.withDefaults()
	if err := options.validate(); err != nil {
		return nil, fmt.Errorf("autoscaler options: %w", err)
	}
	a := &Autoscaler{
		client:   client,
		provider: provider,
		options:  options,
		settings: options.settings(),
		lease:    kube.Lease{Namespace: options.Namespace, Name: options.LeaseName},
		shapes:   fit.NewShapes(),
		wake:     make(chan struct{}, 1),
		writes:   newRecentWrites(),
		reporter: newReporter(options),
		decider:  decide.New(),
	}
	a.settings.Buffer = options.Buffer.pods(a.shapes)
	a.ledger = newLedger(a.store(), a.shapes)
	var err error
	if a.metrics, err = newMetrics(options.Registerer); err != nil {
		return nil, fmt.Errorf("registering the autoscaler's metrics: %w", err)
	}
	if options.Informers != nil {
		if a.watcher, err = newWatcher(options.Informers, a.shapes, a.scanSoon); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Start takes the Lease and scans until ctx ends, and then returns nil. A scan that fails
// is logged and tried again. If the Lease is lost, as in an outage of the API server, it
// stops acting and stands by for it again. Start can be called only once.
func (a *Autoscaler) Start(ctx context.Context) error {
	if a.started.Swap(true) {
		return errors.New("the autoscaler has already been started")
	}
	a.scanning.Lock()
	defer a.scanning.Unlock()
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithName("autoscaler"))
	if a.options.Recorder == nil && !a.options.DryRun {
		recorder, stop := kube.NewRecorder(ctx, a.client, "cluster-autoscaler")
		defer stop()
		a.reporter.recorder = recorder
	}
	// A standby fills its caches too, so that it can take over at once.
	stop, err := a.watch(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if !a.watcher.waitForSync(ctx) {
		return nil
	}
	if a.options.DryRun || a.options.DisableLeaderElection {
		return a.run(ctx)
	}
	a.lease.OnForeignHolder = a.reportForeignHolder(ctx)
	for {
		err := kube.Lead(ctx, a.client, a.lease, a.run)
		if !errors.Is(err, kube.ErrLostLease) {
			return err
		}
		klog.FromContext(ctx).Error(err, "Standing by")
	}
}

// watch starts the informers, which are its own if the options gave none.
func (a *Autoscaler) watch(ctx context.Context) (stop func(), err error) {
	if factory := a.options.Informers; factory != nil {
		factory.Start(ctx.Done())
		return a.watcher.close, nil
	}
	factory := kube.NewInformers(a.client)
	if a.watcher, err = newWatcher(factory, a.shapes, a.scanSoon); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	factory.Start(ctx.Done())
	return func() {
		cancel()
		factory.Shutdown()
	}, nil
}

func (a *Autoscaler) run(ctx context.Context) error {
	defer a.forget()
	for ctx.Err() == nil {
		scanCtx, cancel := context.WithTimeout(ctx, scanTimeout)
		again, err := a.scan(scanCtx)
		cancel()
		interval := a.options.ScanInterval
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The scan failed in part, and will be repeated")
		} else if again > 0 && !a.options.DryRun {
			interval = min(interval, again)
		}
		a.awaitScan(ctx, interval)
	}
	return nil
}

// awaitScan waits for the next scan to be due, or for ctx to end.
func (a *Autoscaler) awaitScan(ctx context.Context, interval time.Duration) {
	woken := a.sleep(ctx, interval, a.wake)
	for i := 0; woken && i < maxQuietWaits; i++ {
		a.sleep(ctx, min(interval, quietWait), nil)
		woken = a.woken()
	}
}

// sleep reports whether it was woken before its time.
func (a *Autoscaler) sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := a.options.Clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-wake:
		return true
	case <-timer.C():
	case <-ctx.Done():
	}
	return false
}

// woken takes up a request for an early scan, if there is one.
func (a *Autoscaler) woken() bool {
	select {
	case <-a.wake:
		return true
	default:
		return false
	}
}

func (a *Autoscaler) scanSoon() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// forget drops all that another leader may change. Quotes and reservations stop until a scan has read it again.
func (a *Autoscaler) forget() {
	a.ledger.close()
	a.revisions.Clear()
	a.metrics.standBy()
	a.restored, a.keepStored, a.inventory, a.reporter.statusTime = false, false, nil, time.Time{}
	a.decider = decide.New()
	a.publishQuotes()
}

// Scan observes, decides and acts once, as Start does at each interval, but without
// the Lease. It never waits for a node or a pod: later scans carry the work on. An
// error lists what failed; the rest was done.
//
// The caller starts Options.Informers. With none, each Scan lists the cluster afresh.
func (a *Autoscaler) Scan(ctx context.Context) error {
	if a.started.Load() {
		return errors.New("the autoscaler has been started, and scans by itself")
	}
	a.scanning.Lock()
	defer a.scanning.Unlock()
	if a.options.Informers == nil {
		stop, err := a.watch(ctx)
		if err != nil {
			return err
		}
		defer stop()
		a.watcher.waitForSync(ctx)
	}
	if !a.watcher.synced() {
		return errors.New("the informers have not listed the cluster yet; start their factory after New and wait for it")
	}
	_, err := a.scan(ctx)
	return err
}

// Healthy returns an error if a scan is stuck. A standby is healthy, and so is a
// leader that cannot reach the cloud, since a restart would not help.
func (a *Autoscaler) Healthy() error {
	if began := a.scanBegan.Load(); began != nil && a.options.Clock.Since(*began) > 2*scanTimeout {
		return fmt.Errorf("the scan that began at %s has not ended", began.UTC().Format(time.RFC3339))
	}
	return nil
}
