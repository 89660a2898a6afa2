package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/linode/linodego"
	"k8s.io/utils/clock"
)

const betaVersion = "v4beta"

// Client works on the pools of one cluster. It is safe for concurrent use. A call
// is tried up to four times, a few seconds apart or as Linode asks.
type Client struct {
	clusterID int
	api       *linodego.Client
	// beta makes every call about the cluster. The stable API hides its tier, and its pools' locks and firewalls.
	beta        *linodego.Client
	rateLimiter *rateLimiter
	// lastPools caches the last list, so that an unchanged reply is not decoded at every scan.
	lastPools atomic.Pointer[page[Pool]]
}

// NewClient returns a client for a cluster. It makes no request.
func NewClient(clusterID int, token TokenSource, opts Options) (*Client, error) {
	if clusterID <= 0 {
		return nil, fmt.Errorf("the cluster ID is %d: it must be above 0", clusterID)
	}
	if token == nil {
		return nil, errors.New("a Linode token is required")
	}
	base, version, err := opts.address()
	if err != nil {
		return nil, err
	}
	transport, err := opts.transport()
	if err != nil {
		return nil, err
	}
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	strict := &strictTransport{next: transport, token: token, clock: opts.Clock, timeout: cmp.Or(opts.Timeout, 30*time.Second)}
	return &Client{
		clusterID:   clusterID,
		api:         newLinodego(strict, base, version),
		beta:        newLinodego(strict, base, betaVersion),
		rateLimiter: newRateLimiter(opts.Clock),
	}, nil
}

// newLinodego overrides all that linodego takes from the environment, and turns off
// its retries and its cache. The custom transport stops it from reading LINODE_CA.
func newLinodego(transport http.RoundTripper, base, version string) *linodego.Client {
	api := linodego.NewClient(&http.Client{Transport: transport})
	api.SetBaseURL(base).SetAPIVersion(version).SetRetryCount(0).SetDebug(false).SetUserAgent("trimtab " + linodego.DefaultUserAgent)
	api.UseCache(false)
	return &api
}

// ClusterID returns the cluster that the client works on.
func (c *Client) ClusterID() int { return c.clusterID }

// Cluster reads the cluster's description.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	var cluster Cluster
	err := c.call(ctx, idempotent, nil, func(ctx context.Context, _ *exchange) error {
		got, err := c.beta.GetLKECluster(ctx, c.clusterID)
		if err != nil {
			return err
		}
		if got.ID != c.clusterID || got.Region == "" {
			return errors.New("it does not describe the cluster")
		}
		cluster = Cluster{ID: got.ID, Region: got.Region, KubernetesVersion: got.K8sVersion, Enterprise: got.Tier == "enterprise"}
		return nil
	})
	if err != nil {
		return Cluster{}, fmt.Errorf("read LKE cluster %d: %w", c.clusterID, err)
	}
	return cluster, nil
}

// List returns all the cluster's pools, or an error: never a part of them. Up to 500
// take one request. The result is shared with other callers: never modify it.
func (c *Client) List(ctx context.Context) ([]Pool, error) {
	pools, err := lister[Pool]{
		client: c,
		last:   &c.lastPools,
		key:    func(p Pool) string { return fmt.Sprint(p.ID) },
		fetch: func(ctx context.Context, x *exchange, opts *linodego.ListOptions) ([]Pool, error) {
			got, err := c.beta.ListLKENodePools(ctx, c.clusterID, opts)
			if err != nil || x.unchanged {
				return nil, err
			}
			return poolsFromAPI(got, x.body)
		},
	}.all(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the pools of LKE cluster %d: %w", c.clusterID, err)
	}
	return pools, nil
}

// Get reads one pool.
func (c *Client) Get(ctx context.Context, id int) (Pool, error) {
	var pool Pool
	err := c.call(ctx, idempotent, nil, func(ctx context.Context, x *exchange) error {
		got, err := c.beta.GetLKENodePool(ctx, c.clusterID, id)
		if err != nil {
			return err
		}
		if got.ID != id {
			return errors.New("it does not describe the pool")
		}
		pool, err = onePoolFromAPI(got, x.body)
		return err
	})
	if err != nil {
		return Pool{}, fmt.Errorf("read pool %d: %w", id, err)
	}
	return pool, nil
}

// Create orders a pool. It is repeated only when Linode certainly did not act on it.
// After ErrUncertain, look for the pool by a tag unique to the order before ordering again.
func (c *Client) Create(ctx context.Context, spec Spec) (Pool, error) {
	var pool Pool
	err := c.call(ctx, creation, nil, func(ctx context.Context, x *exchange) error {
		got := &linodego.LKENodePool{}
		_, err := c.beta.R(ctx).SetBody(specToAPI(spec)).SetResult(got).Post(fmt.Sprintf("lke/clusters/%d/pools", c.clusterID))
		if err != nil {
			return err
		}
		if got.Type != spec.Type {
			return errors.New("it does not describe the pool")
		}
		pool, err = onePoolFromAPI(got, x.body)
		return err
	})
	if err != nil {
		return Pool{}, fmt.Errorf("create a %s pool: %w", spec.Type, err)
	}
	return pool, nil
}

// Delete deletes a pool and its machines, without draining them. A pool that is
// already gone counts as deleted.
func (c *Client) Delete(ctx context.Context, id int) error {
	err := c.call(ctx, idempotent, nil, func(ctx context.Context, x *exchange) error {
		if err := c.beta.DeleteLKENodePool(ctx, c.clusterID, id); err != nil {
			return err
		}
		return checkAcknowledgement(x.body)
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("delete pool %d: %w", id, err)
	}
	return nil
}

// Grow raises a pool's count. Just before each attempt it reads the pool, and asks target for
// the count to send. It returns the pool as read if that has the count already, and never sends
// a lower one, which would delete nodes at random. Linode has no conditional update, so another
// writer can still change the count between the two requests.
//
// The change is repeated only when Linode certainly did not act on it. After ErrUncertain, read the pool.
func (c *Client) Grow(ctx context.Context, id int, target func(current Pool) (count int, err error)) (Pool, error) {
	var pool Pool
	err := c.call(ctx, creation, nil, func(attempt context.Context, x *exchange) (err error) {
		if pool, err = c.Get(ctx, id); err != nil {
			return err
		}
		count, err := target(pool)
		switch {
		case err != nil || count == pool.Count:
			return err
		case count < max(pool.Count, len(pool.Nodes)):
			return fmt.Errorf("it has a count of %d and lists %d nodes, so a count of %d could delete one at random", pool.Count, len(pool.Nodes), count)
		}
		got, err := c.beta.UpdateLKENodePool(attempt, c.clusterID, id, linodego.LKENodePoolUpdateOptions{Count: count})
		if err != nil {
			return err
		}
		if got.ID != id || got.Count < count {
			return errors.New("it does not describe the grown pool")
		}
		pool, err = onePoolFromAPI(got, x.body)
		return err
	})
	if err != nil {
		return Pool{}, fmt.Errorf("grow pool %d: %w", id, err)
	}
	return pool, nil
}

// DeleteNode deletes the node with a Node's ID, without draining it, which lowers its
// pool's count by one. A node that is already gone counts as deleted.
func (c *Client) DeleteNode(ctx context.Context, id string) error {
	if id == "" {
		return errors.New("delete a node: it has no ID")
	}
	err := c.call(ctx, idempotent, nil, func(ctx context.Context, x *exchange) error {
		if err := c.beta.DeleteLKENodePoolNode(ctx, c.clusterID, id); err != nil {
			return err
		}
		return checkAcknowledgement(x.body)
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("delete node %s: %w", id, err)
	}
	return nil
}

// Plans returns Linode's catalogue. A plan with no hourly price, CPU or memory is
// left out, as it would pass for the cheapest.
func (c *Client) Plans(ctx context.Context) ([]Plan, error) {
	types, err := lister[linodego.LinodeType]{
		client: c,
		key:    func(t linodego.LinodeType) string { return t.ID },
		fetch: func(ctx context.Context, _ *exchange, opts *linodego.ListOptions) ([]linodego.LinodeType, error) {
			return c.api.ListTypes(ctx, opts)
		},
	}.all(ctx)
	plans := plansFromAPI(types)
	if err == nil && len(plans) == 0 {
		err = badReply("the catalogue is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("list Linode's plans: %w", err)
	}
	return plans, nil
}

// Linode reads one machine. The token needs the scope linodes:read_only.
func (c *Client) Linode(ctx context.Context, id int) (Linode, error) {
	var linode Linode
	err := c.call(ctx, idempotent, nil, func(ctx context.Context, _ *exchange) error {
		got, err := c.api.GetInstance(ctx, id)
		if err != nil {
			return err
		}
		if got.ID != id || got.Created == nil {
			return errors.New("it does not describe the Linode")
		}
		linode = Linode{ID: id, Created: *got.Created}
		return nil
	})
	if err != nil {
		return Linode{}, fmt.Errorf("read Linode %d: %w", id, err)
	}
	return linode, nil
}

// Linodes returns all the account's machines, in or out of the cluster.
func (c *Client) Linodes(ctx context.Context) ([]Linode, error) {
	linodes, err := lister[Linode]{
		client: c,
		key:    func(l Linode) string { return fmt.Sprint(l.ID) },
		fetch: func(ctx context.Context, _ *exchange, opts *linodego.ListOptions) ([]Linode, error) {
			got, err := c.api.ListInstances(ctx, opts)
			if err != nil {
				return nil, err
			}
			return linodesFromAPI(got)
		},
	}.all(ctx)
	if err != nil {
		return nil, fmt.Errorf("list Linodes: %w", err)
	}
	return linodes, nil
}
