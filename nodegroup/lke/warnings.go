package lke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-go/trimtab/pool"
)

// Linode's rules for a pool, where they are stricter than those of Kubernetes.
const (
	maxLabelKeyLength = 128
	maxTaintKeyLength = 63
	maxExtraDisks     = 7
)

var reservedLabelDomains = []string{"kubernetes.io", "linode.com"}

// Warnings describes the settings that are valid but unlikely to do what was meant, such as
// those that Linode will refuse. It makes no request. A Provider logs them when it starts.
func (c Config) Warnings() []string {
	warnings := slices.Clone(c.mergeWarnings)
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		if id, isPool := strings.CutPrefix(name, "pool-"); isPool && c.Groups[name].Type == "" {
			warnings = append(warnings, fmt.Sprintf("[nodegroup %q] names no Linode type; an adopted pool's limits go in [pool %q]", name, id))
		}
		for _, rule := range brokenRules(cmp.Or(c.Groups[name].Type, name), c.Groups[name]) {
			warnings = append(warnings, fmt.Sprintf("[nodegroup %q]: Linode may refuse this group's orders: %s", name, rule))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.Pools)) {
		switch {
		case slices.Contains(c.ExcludedPools, id):
			warnings = append(warnings, fmt.Sprintf("pool %d is not adopted, as it is listed in do-not-import-pool-id", id))
		case !c.AdoptAllPools && !slices.Contains(c.AdoptedPools, id):
			warnings = append(warnings, fmt.Sprintf(`[pool "%d"] has no effect until the pool is added to adopt-pools in [global]`, id))
		}
	}
	return warnings
}

func brokenRules(linodeType string, group GroupConfig) (rules []string) {
	if strings.Contains(linodeType, "nanode") {
		rules = append(rules, "LKE does not run on Nanodes")
	}
	for _, key := range slices.Sorted(maps.Keys(group.Labels)) {
		if len(key) > maxLabelKeyLength {
			rules = append(rules, fmt.Sprintf("the label key %s is longer than %d characters", key, maxLabelKeyLength))
		}
		for _, domain := range reservedLabelDomains {
			if strings.Contains(key, domain) {
				rules = append(rules, fmt.Sprintf("the label key %s contains %s, which is reserved", key, domain))
			}
		}
	}
	for _, taint := range group.Taints {
		if len(taint.Key) > maxTaintKeyLength {
			rules = append(rules, fmt.Sprintf("the taint key %s is longer than %d characters", taint.Key, maxTaintKeyLength))
		}
	}
	if len(group.Disks) > maxExtraDisks {
		rules = append(rules, fmt.Sprintf("it has %d extra disks, and a pool may have %d", len(group.Disks), maxExtraDisks))
	}
	return rules
}

func mergeWarning(name, linodeType string, headers []int) string {
	lines := make([]string, len(headers))
	for i, line := range headers {
		lines[i] = strconv.Itoa(line)
	}
	return fmt.Sprintf("the [nodegroup %q] sections on lines %s merge into one group, whose new nodes get the labels and taints of them all; "+
		`for a second group, give its section a name and a type, as in [nodegroup "second"] with type = %s`, name, strings.Join(lines, " and "), linodeType)
}

// cloudWarnings are those that take the cluster's tier and Linode's plans to find.
func (c Config) cloudWarnings(cluster pool.Cluster, plans map[string]pool.Plan) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		group, sizeMiB := c.Groups[name], 0
		for _, disk := range group.Disks {
			sizeMiB += disk.SizeMiB
		}
		if plan := plans[cmp.Or(group.Type, name)]; sizeMiB > 0 && sizeMiB >= plan.DiskMiB {
			warnings = append(warnings, fmt.Sprintf("[nodegroup %q]: Linode may refuse this group's orders: its extra disks take %d MiB, and the plan has %d in all", name, sizeMiB, plan.DiskMiB))
		}
		if group.FirewallID != 0 && !cluster.Enterprise {
			warnings = append(warnings, fmt.Sprintf("[nodegroup %q]: Linode documents firewall-id only for LKE Enterprise, and this cluster is of the standard tier", name))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.Pools)) {
		if most := tierOf(cluster).poolNodes; c.Pools[id].Limits.Max > most {
			warnings = append(warnings, fmt.Sprintf(`[pool "%d"]: the pool will not grow past %d nodes, which is LKE's limit`, id, most))
		}
	}
	return warnings
}
