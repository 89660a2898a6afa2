package fakelke

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/pool"
)

const (
	maxPageSize    = 500
	defaultVersion = "1.34"
)

// answer must be called with the lock held.
func (l *LKE) answer(req apiRequest, now time.Time) response {
	if req.malformed != nil {
		return failure(http.StatusBadRequest, "Invalid JSON", "")
	}
	switch req.Op {
	case GetCluster:
		cluster := l.clusterJSON()
		if !req.beta {
			cluster.Tier = ""
		}
		return success(cluster)
	case ListPlans:
		return page(req, l.opts.PageSize, mapAll(l.opts.Plans, planToJSON))
	case ListPools:
		return l.listPools(req, now)
	case CreatePool:
		return l.createPool(req, now)
	case ListLinodes:
		return page(req, l.opts.PageSize, l.linodesJSON())
	case GetLinode:
		linodes := l.linodesJSON()
		if at := slices.IndexFunc(linodes, func(linode linodeJSON) bool { return linode.ID == req.linodeID }); at >= 0 {
			return success(linodes[at])
		}
		return notFound()
	case GetNode, DeleteNode, RecycleNode:
		return l.answerForNode(req, now)
	}
	return l.answerForPool(req, now)
}

func (l *LKE) answerForPool(req apiRequest, now time.Time) response {
	p := l.findPool(req.PoolID)
	switch {
	case p == nil:
		return notFound()
	case req.Op == GetPool:
		return success(req.shown(l.poolJSON(p)))
	case req.Op == UpdatePool:
		return l.updatePool(p, req, now)
	case p.locked:
		return failure(http.StatusBadRequest, "This pool is locked", "")
	case req.Op == DeletePool:
		// Whether Linode refuses to delete a cluster's last pool is not known, so the fake does not.
		l.deletePool(p, now)
	default:
		for i := range p.machines {
			l.recycle(p, i, now)
		}
	}
	return success(struct{}{})
}

func (l *LKE) answerForNode(req apiRequest, now time.Time) response {
	for _, p := range l.pools {
		at := slices.IndexFunc(p.machines, func(m *machine) bool { return m.nodeID == req.NodeID })
		switch {
		case at < 0:
			continue
		case req.Op == GetNode:
			return success(nodeToJSON(p.machines[at].describe()))
		case req.Op == RecycleNode:
			l.recycle(p, at, now)
		default:
			l.removeMachine(p, at, now)
			l.changed(now)
		}
		return success(struct{}{})
	}
	return notFound()
}

// poolListing is the list of pools at one revision, with the last page that was cut from it.
type poolListing struct {
	pools []poolJSON
	asked [3]string
	reply response
}

func (l *LKE) currentListing() *poolListing {
	if l.listing == nil {
		l.listing = &poolListing{pools: mapAll(l.pools, l.poolJSON)}
	}
	return l.listing
}

func (l *LKE) listPools(req apiRequest, now time.Time) response {
	listing := l.script.stale
	if !now.Before(l.script.staleUntil) || listing == nil {
		listing = l.currentListing()
	}
	if asked := [3]string{req.query.Get("page"), req.query.Get("page_size"), strconv.FormatBool(req.beta)}; listing.reply.status == 0 || listing.asked != asked {
		listing.asked, listing.reply = asked, page(req, l.opts.PageSize, mapAll(listing.pools, req.shown))
	}
	return listing.reply
}

func page[T any](req apiRequest, largest int, items []T) response {
	number := func(name string, fallback int) int {
		if !req.query.Has(name) {
			return fallback
		}
		n, _ := strconv.ParseInt(req.query.Get(name), 10, 32) // 0 is refused below.
		return int(n)
	}
	page, size := number("page", 1), number("page_size", 100)
	if page < 1 {
		return failure(http.StatusBadRequest, "Must be 1 or greater", "page")
	}
	if size < 25 || size > maxPageSize {
		return failure(http.StatusBadRequest, "Must be 25-500", "page_size")
	}
	size = min(size, largest)
	return success(pageJSON[T]{
		Page: page, Pages: max((len(items)+size-1)/size, 1), Results: len(items),
		Data: items[min((page-1)*size, len(items)):min(page*size, len(items))],
	})
}

func (l *LKE) createPool(req apiRequest, now time.Time) response {
	change := req.change
	if _, sold := l.plans[change.Type]; !sold {
		return failure(http.StatusBadRequest, "A valid plan type by that ID was not found", "type")
	}
	if change.Count == nil {
		return failure(http.StatusBadRequest, "count is required", "count")
	}
	if l.opts.Enterprise && (change.Version == "" || change.UpdateStrategy == "") {
		return failure(http.StatusBadRequest, "k8s_version and update_strategy are required", "k8s_version")
	}
	if refusal, refused := l.refuse(change, change.Type, *change.Count); refused {
		return refusal
	}
	spec := pool.Spec{Type: change.Type, Count: *change.Count, DiskEncryption: change.DiskEncryption, KubernetesVersion: change.Version, UpdateStrategy: change.UpdateStrategy}
	spec.Isolation = change.Isolation.isolation()
	for _, disk := range change.Disks {
		spec.Disks = append(spec.Disks, pool.Disk{SizeMiB: disk.Size, Type: disk.Type})
	}
	change.applyTo(&spec)
	p := l.addPool(spec, now, l.opts.BootTime)
	if change.Autoscaler != nil {
		p.autoscaler = *change.Autoscaler
	}
	return success(req.shown(l.poolJSON(p)))
}

func (l *LKE) updatePool(p *nodePool, req apiRequest, now time.Time) response {
	change, count := req.change, p.spec.Count
	if change.Count != nil {
		count = *change.Count
	}
	if refusal, refused := l.refuse(change, p.spec.Type, count-p.spec.Count); refused {
		return refusal
	}
	change.applyTo(&p.spec)
	if change.Autoscaler != nil {
		p.autoscaler = *change.Autoscaler
	}
	l.resize(p, count, now, l.opts.BootTime)
	return success(req.shown(l.poolJSON(p)))
}

// refuse returns the error reply for a change that may not add so many machines of a type.
func (l *LKE) refuse(change changeJSON, linodeType string, added int) (refusal response, refused bool) {
	perPool, perCluster := 100, 250
	if l.opts.Enterprise {
		perPool, perCluster = 500, 500
	}
	total := added
	for _, p := range l.pools {
		total += len(p.machines)
	}
	badTag := func(tag string) bool { return utf8.RuneCountInString(tag) < 3 || utf8.RuneCountInString(tag) > 50 }
	switch {
	case change.Count != nil && (*change.Count < 1 || *change.Count > perPool):
		return failure(http.StatusBadRequest, fmt.Sprintf("Must be 1-%d", perPool), "count"), true
	case slices.ContainsFunc(change.Tags, badTag):
		return failure(http.StatusBadRequest, "Length must be 3-50 characters", "tags"), true
	case added <= 0:
		return response{}, false
	case l.script.accountLimit >= 0 && total > l.script.accountLimit:
		return failure(http.StatusBadRequest, "Account Limit reached. Please open a support ticket.", ""), true
	case l.script.soldOut[linodeType]:
		return failure(http.StatusForbidden, "The Linode plan you chose is not currently available in the selected region.", ""), true
	case total > perCluster:
		return failure(http.StatusBadRequest, fmt.Sprintf("A cluster may have at most %d nodes", perCluster), "count"), true
	}
	return response{}, false
}

// applyTo replaces the fields that were sent, each as a whole.
func (c changeJSON) applyTo(spec *pool.Spec) {
	if c.Labels != nil {
		spec.Labels = c.Labels
	}
	if c.Tags != nil {
		spec.Tags = c.Tags
	}
	if c.Taints != nil {
		spec.Taints = mapAll(c.Taints, func(t taintJSON) corev1.Taint { return corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect} })
	}
	if c.FirewallID != nil {
		spec.FirewallID = *c.FirewallID
	}
}
