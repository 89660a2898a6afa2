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
	// Groups is keyed by Linode type. Each is a group even while it has no pool.
	Groups map[string]GroupConfig

	// tokenOrigin says where a parsed config's token comes from.
	tokenOrigin string
}

// GroupConfig sets a group's limits and the form of its new pools. Labels, Taints,
// Tags, Disks and FirewallID are each copied from the group's oldest pool if left empty.
type GroupConfig struct {
	// Limits, if zero, are the Config's DefaultLimits.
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
		c.Groups[name] = group
	}
	return c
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
}

type groupJSON struct {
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
	}
	for name, g := range c.Groups {
		group := groupJSON{MinSize: g.Limits.Min, MaxSize: g.Limits.Max, Labels: g.Labels, Tags: g.Tags, FirewallID: g.FirewallID, Resources: g.Resources}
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
