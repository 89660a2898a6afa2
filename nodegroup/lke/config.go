package lke

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	defaultMinSize = 1
	defaultMaxSize = 254
	defaultPoolTag = "trimtab"
	// defaultMaxPoolSize is the most nodes that a pool of the standard tier may have.
	defaultMaxPoolSize = 100
)

// Config is a cloud-config. Read one with LoadConfig, or fill one in: only ClusterID
// and Token are required. Neither printing nor marshalling it shows the token.
type Config struct {
	ClusterID int
	Token     pool.TokenSource
	// DefaultLimits bound the groups that have no Limits of their own. The zero value means 1 to 254.
	DefaultLimits nodegroup.Limits
	// ExcludedPools are never touched.
	ExcludedPools []int
	// OnlyOwnedPools leaves alone the pools that lack PoolTag.
	OnlyOwnedPools bool
	// PoolTag marks every pool that the provider creates. The default is "trimtab".
	PoolTag string
	// Groups is keyed by Linode type, or by a name if the GroupConfig has a Type. Each is a
	// group even while it has no pool.
	Groups map[string]GroupConfig
	// AdoptedPools are each a group of their own, which grows by its count.
	AdoptedPools []int
	// AdoptAllPools adopts every pool but the one-node pools that the provider has created.
	AdoptAllPools bool
	// Pools holds the settings of adopted pools, by ID.
	Pools map[int]PoolConfig

	// tokenOrigin says where a parsed config's token comes from.
	tokenOrigin string
	// mergeWarnings are about the sections that the parser has merged.
	mergeWarnings []string
}

// PoolConfig sets the limits of an adopted pool.
type PoolConfig struct {
	// Limits, if zero, are 1 to 100. The minimum must be above 0, as a pool is never emptied.
	Limits nodegroup.Limits
}

// GroupConfig sets a group's limits and the form of its new pools. Labels, Taints,
// Tags, Disks and FirewallID are each copied from the group's oldest pool if left empty.
type GroupConfig struct {
	// Type, if set, is the Linode type of a named group. Such a group has limits of its own,
	// and exactly the Labels and Taints that are given here.
	Type string
	// Limits, if zero, are the Config's DefaultLimits. Those of a type cover all its roles together.
	Limits     nodegroup.Limits
	Labels     map[string]string
	Taints     []corev1.Taint
	Tags       []string
	Disks      []pool.Disk
	FirewallID int
	// Resources are extended resources that a device plug-in will advertise on each node.
	Resources corev1.ResourceList
}

// withDefaults returns a copy in which no setting is left to a default.
func (c Config) withDefaults() Config {
	c.DefaultLimits = cmp.Or(c.DefaultLimits, nodegroup.Limits{Min: defaultMinSize, Max: defaultMaxSize})
	c.PoolTag = cmp.Or(c.PoolTag, defaultPoolTag)
	c.ExcludedPools = slices.Compact(slices.Sorted(slices.Values(c.ExcludedPools)))
	c.Groups = maps.Clone(c.Groups)
	for name, group := range c.Groups {
		group.Limits = cmp.Or(group.Limits, c.DefaultLimits)
		if group.Type == name {
			group.Type = ""
		}
		c.Groups[name] = group
	}
	c.AdoptedPools = slices.Compact(slices.Sorted(slices.Values(c.AdoptedPools)))
	pools := map[int]PoolConfig{}
	for _, id := range slices.AppendSeq(slices.Clone(c.AdoptedPools), maps.Keys(c.Pools)) {
		pools[id] = PoolConfig{Limits: c.poolLimits(id)}
	}
	c.Pools = pools
	return c
}

func (c Config) poolLimits(id int) nodegroup.Limits {
	return cmp.Or(c.Pools[id].Limits, nodegroup.Limits{Min: 1, Max: defaultMaxPoolSize})
}

// validate checks a Config that was filled in by a program. The parser makes the same checks line by line.
func (c Config) validate() error {
	var problems []error
	check := func(field string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", field, err))
		}
	}
	check("DefaultLimits", checkLimits(c.DefaultLimits))
	check("PoolTag", checkTag(c.PoolTag))
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		group, field := c.Groups[name], fmt.Sprintf("Groups[%q].", name)
		check(field+"Limits", checkLimits(group.Limits))
		if group.Type != "" {
			check(field+"Type", checkGroupName(name))
		}
		for _, key := range slices.Sorted(maps.Keys(group.Labels)) {
			check(field+"Labels", checkLabel(key, group.Labels[key]))
		}
		for _, taint := range group.Taints {
			check(field+"Taints", checkTaint(taint))
		}
		for _, tag := range group.Tags {
			check(field+"Tags", checkTag(tag))
		}
		for _, disk := range group.Disks {
			check(field+"Disks", checkDisk(disk))
		}
		for _, resource := range slices.Sorted(maps.Keys(group.Resources)) {
			check(field+"Resources", checkResource(resource, group.Resources[resource]))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.Pools)) {
		check(fmt.Sprintf("Pools[%d].Limits", id), checkPoolLimits(c.Pools[id].Limits))
	}
	return joinErrors(problems, "\n")
}

// joinErrors returns nil, or one error that matches all of them and says each thing once.
func joinErrors(errs []error, separator string) error {
	joined := multierror.Append(nil, errs...)
	joined.ErrorFormat = func(errs []error) string {
		var lines []string
		for _, err := range errs {
			if line := err.Error(); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		return strings.Join(lines, separator)
	}
	return joined.ErrorOrNil()
}

type configJSON struct {
	ClusterID      int                  `json:"lke-cluster-id"`
	Token          string               `json:"linode-token"`
	MinSize        int                  `json:"default-min-size-per-linode-type"`
	MaxSize        int                  `json:"default-max-size-per-linode-type"`
	ExcludedPools  []int                `json:"do-not-import-pool-id"`
	OnlyOwnedPools bool                 `json:"only-owned-pools"`
	PoolTag        string               `json:"pool-tag"`
	Groups         map[string]groupJSON `json:"nodegroups"`
	// AdoptPools is "all", or a list of numbers.
	AdoptPools json.RawMessage  `json:"adopt-pools,omitempty"`
	Pools      map[int]poolJSON `json:"pools,omitempty"`
}

type poolJSON struct {
	MinSize int `json:"min-size"`
	MaxSize int `json:"max-size"`
}

type groupJSON struct {
	Type       string              `json:"type,omitempty"`
	MinSize    int                 `json:"min-size"`
	MaxSize    int                 `json:"max-size"`
	Labels     map[string]string   `json:"labels,omitempty"`
	Taints     []string            `json:"taints,omitempty"`
	Tags       []string            `json:"tags,omitempty"`
	Disks      []string            `json:"disks,omitempty"`
	FirewallID int                 `json:"firewall-id,omitempty"`
	Resources  corev1.ResourceList `json:"resources,omitempty"`
}

// MarshalJSON gives the settings with their defaults filled in and the token hidden.
func (c Config) MarshalJSON() ([]byte, error) {
	c = c.withDefaults()
	out := configJSON{
		ClusterID:      c.ClusterID,
		Token:          "(hidden" + c.tokenOrigin + ")",
		MinSize:        c.DefaultLimits.Min,
		MaxSize:        c.DefaultLimits.Max,
		ExcludedPools:  append([]int{}, c.ExcludedPools...),
		OnlyOwnedPools: c.OnlyOwnedPools,
		PoolTag:        c.PoolTag,
		Groups:         map[string]groupJSON{},
		Pools:          map[int]poolJSON{},
	}
	var err error
	if c.AdoptAllPools {
		out.AdoptPools, err = json.Marshal(adoptAll)
	} else if len(c.AdoptedPools) > 0 {
		out.AdoptPools, err = json.Marshal(c.AdoptedPools)
	}
	if err != nil {
		return nil, err
	}
	for id, p := range c.Pools {
		out.Pools[id] = poolJSON{MinSize: p.Limits.Min, MaxSize: p.Limits.Max}
	}
	for name, g := range c.Groups {
		group := groupJSON{Type: g.Type, MinSize: g.Limits.Min, MaxSize: g.Limits.Max, Labels: g.Labels, Tags: g.Tags, FirewallID: g.FirewallID, Resources: g.Resources}
		for _, taint := range g.Taints {
			group.Taints = append(group.Taints, taint.ToString())
		}
		for _, disk := range g.Disks {
			group.Disks = append(group.Disks, fmt.Sprintf("%s:%d", disk.Type, disk.SizeMiB))
		}
		out.Groups[name] = group
	}
	return json.Marshal(out)
}
