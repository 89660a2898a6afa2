package fake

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
	lkeMaxPageSize = 500
	lkeVersion     = "1.34"
)

// answer must be called with the lock held.
func (l *LKE) answer(req lkeRequest, now time.Time) lkeReply {
	if req.malformed != nil {
		return lkeFailure(http.StatusBadRequest, "Invalid JSON", "")
	}
	switch req.Op {
	case LKEGetCluster:
		cluster := l.clusterJSON()
		if !req.beta {
			cluster.Tier = ""
		}
		return lkeSuccess(cluster)
	case LKEListPlans:
		return lkePage(req, l.opts.PageSize, lkeMap(l.opts.Plans, lkePlanToJSON))
	case LKEListPools:
		return l.listPools(req, now)
	case LKECreatePool:
		return l.createPool(req, now)
	case LKEListLinodes:
		return lkePage(req, l.opts.PageSize, l.linodesJSON())
	case LKEGetLinode:
		linodes := l.linodesJSON()
		if at := slices.IndexFunc(linodes, func(linode lkeLinodeJSON) bool { return linode.ID == req.linodeID }); at >= 0 {
			return lkeSuccess(linodes[at])
		}
		return lkeNotFound()
	case LKEGetNode, LKEDeleteNode, LKERecycleNode:
		return l.answerForNode(req, now)
	}
	return l.answerForPool(req, now)
}

func (l *LKE) answerForPool(req lkeRequest, now time.Time) lkeReply {
	p := l.findPool(req.PoolID)
	switch {
	case p == nil:
		return lkeNotFound()
	case req.Op == LKEGetPool:
		return lkeSuccess(req.shown(l.poolJSON(p)))
	case req.Op == LKEUpdatePool:
		return l.updatePool(p, req, now)
	case p.locked:
		return lkeFailure(http.StatusBadRequest, "This pool is locked", "")
	case req.Op == LKEDeletePool:
		// Whether Linode refuses to delete a cluster's last pool is not known, so the fake does not.
		l.deletePool(p, now)
	default:
		for i := range p.machines {
			l.recycle(p, i, now)
		}
	}
	return lkeSuccess(struct{}{})
}

func (l *LKE) answerForNode(req lkeRequest, now time.Time) lkeReply {
	for _, p := range l.pools {
		at := slices.IndexFunc(p.machines, func(m *machine) bool { return m.nodeID == req.NodeID })
		switch {
		case at < 0:
			continue
		case req.Op == LKEGetNode:
			return lkeSuccess(lkeNodeToJSON(p.machines[at].describe()))
		case req.Op == LKERecycleNode:
			l.recycle(p, at, now)
		default:
			l.removeMachine(p, at, now)
			l.changed(now)
		}
		return lkeSuccess(struct{}{})
	}
	return lkeNotFound()
}

// lkeListing is the list of pools at one revision, with the last page that was cut from it.
type lkeListing struct {
	pools []lkePoolJSON
	asked [3]string
	reply lkeReply
}

func (l *LKE) currentListing() *lkeListing {
	if l.listing == nil {
		l.listing = &lkeListing{pools: lkeMap(l.pools, l.poolJSON)}
	}
	return l.listing
}

func (l *LKE) listPools(req lkeRequest, now time.Time) lkeReply {
	listing := l.script.stale
	if !now.Before(l.script.staleUntil) || listing == nil {
		listing = l.currentListing()
	}
	if asked := [3]string{req.query.Get("page"), req.query.Get("page_size"), strconv.FormatBool(req.beta)}; listing.reply.status == 0 || listing.asked != asked {
		listing.asked, listing.reply = asked, lkePage(req, l.opts.PageSize, lkeMap(listing.pools, req.shown))
	}
	return listing.reply
}

func lkePage[T any](req lkeRequest, largest int, items []T) lkeReply {
	number := func(name string, fallback int) int {
		if !req.query.Has(name) {
			return fallback
		}
		n, _ := strconv.ParseInt(req.query.Get(name), 10, 32) // 0 is refused below.
		return int(n)
	}
	page, size := number("page", 1), number("page_size", 100)
	if page < 1 {
		return lkeFailure(http.StatusBadRequest, "Must be 1 or greater", "page")
	}
	if size < 25 || size > lkeMaxPageSize {
		return lkeFailure(http.StatusBadRequest, "Must be 25-500", "page_size")
	}
	size = min(size, largest)
	return lkeSuccess(lkePageJSON[T]{
		Page: page, Pages: max((len(items)+size-1)/size, 1), Results: len(items),
		Data: items[min((page-1)*size, len(items)):min(page*size, len(items))],
	})
}

func (l *LKE) createPool(req lkeRequest, now time.Time) lkeReply {
	change := req.change
	if _, sold := l.plans[change.Type]; !sold {
		return lkeFailure(http.StatusBadRequest, "A valid plan type by that ID was not found", "type")
	}
	if change.Count == nil {
		return lkeFailure(http.StatusBadRequest, "count is required", "count")
	}
	if l.opts.Enterprise && (change.Version == "" || change.UpdateStrategy == "") {
		return lkeFailure(http.StatusBadRequest, "k8s_version and update_strategy are required", "k8s_version")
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
	return lkeSuccess(req.shown(l.poolJSON(p)))
}

func (l *LKE) updatePool(p *lkePool, req lkeRequest, now time.Time) lkeReply {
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
	return lkeSuccess(req.shown(l.poolJSON(p)))
}

// refuse returns the error reply for a change that may not add so many machines of a type.
func (l *LKE) refuse(change lkeChangeJSON, linodeType string, added int) (refusal lkeReply, refused bool) {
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
		return lkeFailure(http.StatusBadRequest, fmt.Sprintf("Must be 1-%d", perPool), "count"), true
	case slices.ContainsFunc(change.Tags, badTag):
		return lkeFailure(http.StatusBadRequest, "Length must be 3-50 characters", "tags"), true
	case added <= 0:
		return lkeReply{}, false
	case l.script.accountLimit >= 0 && total > l.script.accountLimit:
		return lkeFailure(http.StatusBadRequest, "Account Limit reached. Please open a support ticket.", ""), true
	case l.script.soldOut[linodeType]:
		return lkeFailure(http.StatusForbidden, "The Linode plan you chose is not currently available in the selected region.", ""), true
	case total > perCluster:
		return lkeFailure(http.StatusBadRequest, fmt.Sprintf("A cluster may have at most %d nodes", perCluster), "count"), true
	}
	return lkeReply{}, false
}

// applyTo replaces the fields that were sent, each as a whole.
func (c lkeChangeJSON) applyTo(spec *pool.Spec) {
	if c.Labels != nil {
		spec.Labels = c.Labels
	}
	if c.Tags != nil {
		spec.Tags = c.Tags
	}
	if c.Taints != nil {
		spec.Taints = lkeMap(c.Taints, func(t lkeTaintJSON) corev1.Taint { return corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect} })
	}
	if c.FirewallID != nil {
		spec.FirewallID = *c.FirewallID
	}
}
