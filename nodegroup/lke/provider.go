// Package lke makes node groups out of the pools of a Linode Kubernetes Engine cluster.
//
// There are two kinds of group. The first is the one-node pools of one Linode type that
// have the same labels and taints. It grows by adding such a pool and shrinks by deleting
// one. An instance's ID is its pool's, and so outlives recycling. The second is one adopted
// pool, which grows by its count and shrinks by deleting a named node. Neither ever sends a
// lower count, because LKE answers that by removing a node at random.
//
// Settings come from the same cloud-config as the cluster-autoscaler's Linode provider.
package lke

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// ErrUnknownType means that the config has a group of a type that Linode does not sell.
var ErrUnknownType = errors.New("not a Linode type")

var errNameIsType = errors.New("the name is that of a Linode type")

// Options adjusts a Provider. The zero value works.
type Options struct {
	// Client reaches the cluster. The default is made from the Config's ClusterID and
	// Token with the zero pool.Options, and so honours $LINODE_URL and $LINODE_CA.
	Client *pool.Client
	// Clock defaults to real time.
	Clock clock.PassiveClock
	// Parallelism is how many pools one Grow orders at a time. The default is 8.
	// With 1, no goroutine is started.
	Parallelism int
	// Entropy picks the first order's tag. The default is crypto/rand.
	Entropy io.Reader
}

// Provider is a nodegroup.Provider for one LKE cluster.
type Provider struct {
	config      Config
	client      *pool.Client
	clock       clock.PassiveClock
	parallelism int

	// refreshing and removing each admit one caller at a time. They are held across requests,
	// so they are semaphores, which a cancelled caller stops waiting for.
	refreshing, removing *semaphore.Weighted
	// refreshing guards these two.
	catalogueDue, creationTimesDue time.Time

	// mu guards the rest, and is never held across a request.
	mu        sync.RWMutex
	orderTags orderTags
	cluster   pool.Cluster
	plans     map[string]pool.Plan
	cache     poolCache
	// families are by Linode type, named is in order of name, and adopted is by pool.
	families map[string]*family
	named    []*group
	adopted  map[int]*adoptedGroup
	view     view
	// warnedIdle and warnedMissing keep the warnings that nothing is managed, and that a pool does not exist, from repeating.
	warnedIdle    bool
	warnedMissing map[int]bool
	// persisted is true once Save has been called, which shows that a caller stores the settings.
	persisted bool
}

var _ nodegroup.Provider = (*Provider)(nil)

// NewProvider returns a provider with no groups until its first Refresh. It makes no request.
func NewProvider(config Config, opts Options) (*Provider, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	if opts.Client == nil {
		var err error
		if opts.Client, err = pool.NewClient(config.ClusterID, config.Token, pool.Options{}); err != nil {
			return nil, err
		}
	}
	if id := opts.Client.ClusterID(); config.ClusterID != 0 && config.ClusterID != id {
		return nil, fmt.Errorf("the config is for cluster %d but the client for cluster %d", config.ClusterID, id)
	}
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	if opts.Entropy == nil {
		opts.Entropy = rand.Reader
	}
	p := &Provider{
		config:        config,
		client:        opts.Client,
		clock:         opts.Clock,
		parallelism:   max(cmp.Or(opts.Parallelism, 8), 1),
		refreshing:    semaphore.NewWeighted(1),
		removing:      semaphore.NewWeighted(1),
		orderTags:     orderTags{entropy: opts.Entropy},
		cache:         newPoolCache(),
		families:      map[string]*family{},
		adopted:       map[int]*adoptedGroup{},
		warnedMissing: map[int]bool{},
	}
	for _, name := range slices.Sorted(maps.Keys(config.Groups)) {
		if group := config.Groups[name]; group.Type == "" {
			p.family(name)
		} else {
			p.named = append(p.named, newGroup(p, name, group.Type, group))
		}
	}
	return p, nil
}

// verifyTimeout keeps a silent Linode from holding up a program's start until its liveness probe kills it.
const verifyTimeout = 15 * time.Second

// Verify is a first Refresh, of at most 15 seconds, for a program that is starting. It fails only on
// errors that a retry cannot fix: a rejected token, or an unknown cluster or type. An outage is just logged.
func (p *Provider) Verify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	_, err := p.Refresh(ctx)
	switch {
	case errors.Is(err, pool.ErrUnauthorized):
		return fmt.Errorf("check linode-token: %w", err)
	case errors.Is(err, pool.ErrNotFound):
		return fmt.Errorf("check lke-cluster-id: %w", err)
	case errors.Is(err, ErrUnknownType), errors.Is(err, errNameIsType):
		return err
	case err != nil:
		klog.FromContext(ctx).Error(err, "Linode cannot be read yet; carrying on")
	}
	return nil
}

// loadCatalogue reads the region and the plans on the first call, and then daily.
// If a later read fails, the previous copy stays in use.
func (p *Provider) loadCatalogue(ctx context.Context) error {
	now := p.clock.Now()
	if now.Before(p.catalogueDue) {
		return nil
	}
	cluster, plans, err := p.readCatalogue(ctx)
	if err != nil {
		if p.catalogueDue.IsZero() {
			return err
		}
		p.catalogueDue = now.Add(catalogueRetry)
		klog.FromContext(ctx).Error(err, "Keeping the known plans and prices")
		return nil
	}
	if p.catalogueDue.IsZero() {
		klog.FromContext(ctx).V(1).Info("Managing LKE cluster", "cluster", cluster.ID, "region", cluster.Region, "enterprise", cluster.Enterprise, "config", p.config)
		for _, warning := range append(p.config.Warnings(), p.config.cloudWarnings(cluster, plans)...) {
			klog.FromContext(ctx).Info("Warning: check the cloud-config: " + warning)
		}
	}
	p.catalogueDue = now.Add(catalogueTTL)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cluster, p.plans = cluster, plans
	p.cache.invalidate()
	return nil
}

const (
	catalogueTTL   = 24 * time.Hour
	catalogueRetry = 10 * time.Minute
)

func (p *Provider) readCatalogue(ctx context.Context) (pool.Cluster, map[string]pool.Plan, error) {
	cluster, err := p.client.Cluster(ctx)
	if err != nil {
		return cluster, nil, err
	}
	list, err := p.client.Plans(ctx)
	if err != nil {
		return cluster, nil, err
	}
	// A plan that is withdrawn while we run keeps its group, so that its nodes can still be removed.
	plans := map[string]pool.Plan{}
	maps.Copy(plans, p.plans)
	for _, plan := range list {
		plans[plan.ID] = plan
	}
	var unknown []error
	for _, name := range slices.Sorted(maps.Keys(p.config.Groups)) {
		linodeType := p.config.Groups[name].Type
		_, nameIsType := plans[name]
		switch _, sold := plans[linodeType]; {
		case linodeType == "" && !nameIsType:
			unknown = append(unknown, fmt.Errorf("cloud-config: [nodegroup %q]: %w; a named group needs a type key", name, ErrUnknownType))
		case linodeType != "" && !sold:
			unknown = append(unknown, fmt.Errorf("cloud-config: [nodegroup %q]: type %s: %w", name, linodeType, ErrUnknownType))
		case linodeType != "" && nameIsType:
			unknown = append(unknown, fmt.Errorf("cloud-config: [nodegroup %q]: %w, so it cannot name a group of %s", name, errNameIsType, linodeType))
		}
	}
	return cluster, plans, joinErrors(unknown, "\n")
}
