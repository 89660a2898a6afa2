package fakelke

import (
	"maps"
	"regexp"
	"slices"

	"github.com/trimtab-go/trimtab/pool"
)

type planJSON struct {
	ID           string      `json:"id"`
	Label        string      `json:"label"`
	Class        string      `json:"class"`
	Price        priceJSON   `json:"price"`
	RegionPrices []priceJSON `json:"region_prices"`
	Memory       int         `json:"memory"`
	Disk         int         `json:"disk"`
	VCPUs        int         `json:"vcpus"`
	GPUs         int         `json:"gpus"`
}

type priceJSON struct {
	Region  string   `json:"id,omitempty"`
	Hourly  float64  `json:"hourly"`
	Monthly *float64 `json:"monthly"`
}

func planToJSON(plan pool.Plan) planJSON {
	price := func(region string) priceJSON {
		in := plan.PriceIn(region)
		out := priceJSON{Region: region, Hourly: in.Hourly}
		if in.Monthly > 0 {
			out.Monthly = &in.Monthly
		}
		return out
	}
	return planJSON{
		ID: plan.ID, Label: plan.ID, Class: plan.Class, Memory: plan.MemoryMiB, Disk: plan.DiskMiB, VCPUs: plan.CPUs, GPUs: plan.GPUs,
		Price: price(""), RegionPrices: mapAll(slices.Sorted(maps.Keys(plan.RegionPrices)), price),
	}
}

func (l *LKE) listPlans(req apiRequest) response {
	return list(req, l.opts.PageSize, mapAll(l.opts.Plans, planToJSON), "id", "label", "class", "disk", "gpus", "memory", "vcpus")
}

func (l *LKE) getPlan(req apiRequest) response {
	plan, sold := l.plans[req.outerID]
	if !sold {
		return notFound()
	}
	return success(planToJSON(plan))
}

type controlPlaneTypeJSON struct {
	ID           string      `json:"id"`
	Label        string      `json:"label"`
	Price        priceJSON   `json:"price"`
	RegionPrices []priceJSON `json:"region_prices"`
	Transfer     int         `json:"transfer"`
}

// listControlPlaneTypes gives Linode's prices of September 2024.
func (l *LKE) listControlPlaneTypes(req apiRequest) response {
	return list(req, l.opts.PageSize, []controlPlaneTypeJSON{
		{ID: "lke-sa", Label: "LKE Standard Availability", Price: priceJSON{Monthly: new(0.0)}, RegionPrices: []priceJSON{}},
		{
			ID: "lke-ha", Label: "LKE High Availability", Price: priceJSON{Hourly: 0.09, Monthly: new(60.0)},
			RegionPrices: []priceJSON{{"id-cgk", 0.108, new(72.0)}, {"br-gru", 0.126, new(84.0)}},
		},
	}, "id", "label")
}

const (
	defaultVersion = "1.34"
	standardTier   = "standard"
	enterpriseTier = "enterprise"
)

func defaultVersions() []string {
	return []string{"1.35", "1.34", "1.33", "1.32", "1.31", "1.30", "1.29"}
}

// enterpriseBuild is the one build of a version that the fake lists for Enterprise.
func enterpriseBuild(version string) string { return "v" + version + ".0+lke1" }

var buildPattern = regexp.MustCompile(`^v(\d+\.\d+)\.\d+\+lke\d+$`)

// minorOf returns 1.33 for the Enterprise build v1.33.6+lke7, and nothing for any other form.
func minorOf(build string) string {
	if match := buildPattern.FindStringSubmatch(build); match != nil {
		return match[1]
	}
	return ""
}

// offers reports whether a cluster may run a version. Linode's Enterprise builds come
// and go, so any build of a version on offer is accepted, listed or not.
func (l *LKE) offers(version string, enterprise bool) bool {
	if enterprise {
		version = minorOf(version)
	}
	return slices.Contains(l.opts.Versions, version)
}

type versionJSON struct {
	ID   string `json:"id"`
	Tier string `json:"tier,omitempty"`
}

func (l *LKE) listVersions(req apiRequest) response {
	tier := req.outerID
	if req.Op == ListTierVersions && !isTier(tier) {
		return notFound()
	}
	return list(req, l.opts.PageSize, mapAll(l.opts.Versions, func(version string) versionJSON {
		if tier == enterpriseTier {
			version = enterpriseBuild(version)
		}
		return versionJSON{version, tier}
	}), "id")
}

func (l *LKE) getVersion(req apiRequest) response {
	if !l.offers(req.outerID, false) {
		return notFound()
	}
	return success(versionJSON{ID: req.outerID})
}

func (l *LKE) getTierVersion(req apiRequest) response {
	if tier := req.outerID; !isTier(tier) || !l.offers(req.innerID, tier == enterpriseTier) {
		return notFound()
	}
	return success(versionJSON{req.innerID, req.outerID})
}

func isTier(name string) bool { return name == standardTier || name == enterpriseTier }
