package fakelke

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// These are the limits of Linode's API specification, version 4.229.1.
const (
	maxLabelLength    = 32
	maxDisks          = 7
	maxNodeLabelKey   = 128
	maxTaintKeyLength = 63
)

var poolLabelPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*[a-z0-9]$`)

// maxNodes returns the largest size of a pool, and of the cluster.
func (c *cluster) maxNodes() (perPool, perCluster int) {
	if c.enterprise {
		return 500, 500
	}
	return 100, 250
}

func (l *LKE) checkNewPool(c *cluster, change changeJSON) *response {
	plan, sold := l.plans[change.Type]
	if !sold {
		return invalid("type", "A valid plan type by that ID was not found")
	}
	if change.Count == nil {
		return invalid("count", "count is required")
	}
	return cmp.Or(
		checkPool(c, change),
		checkDisks(change.Disks, plan.DiskMiB),
		checkOneOf("disk_encryption", change.DiskEncryption, "enabled", "disabled"),
	)
}

// checkPool checks the fields that both a create and an update may send.
func checkPool(c *cluster, change changeJSON) *response {
	largest, _ := c.maxNodes()
	switch label := change.Label; {
	case change.Count != nil && (*change.Count < 1 || *change.Count > largest):
		return invalid("count", "Must be 1-%d", largest)
	// A pool with no label reads as "", which clients send back.
	case label != nil && *label != "" && (len(*label) > maxLabelLength || !poolLabelPattern.MatchString(*label)):
		return invalid("label", "Must be 2-%d lowercase letters, digits or dashes, and begin and end with a letter or digit", maxLabelLength)
	case change.UpdateStrategy != "" && !c.enterprise:
		return invalid("update_strategy", "Only supported on LKE Enterprise")
	}
	return cmp.Or(
		checkTags(change.Tags),
		checkOneOf("update_strategy", change.UpdateStrategy, rollingUpdate, onRecycle),
		checkAutoscaler(change.Autoscaler, largest),
		checkNodeLabels(change.Labels),
		checkTaints(change.Taints),
	)
}

// checkOneOf checks a field that may be left out.
func checkOneOf(field, value string, allowed ...string) *response {
	if value != "" && !slices.Contains(allowed, value) {
		return invalid(field, "Must be one of %q", allowed)
	}
	return nil
}

func checkTags(tags []string) *response {
	for _, tag := range tags {
		if length := utf8.RuneCountInString(tag); length < 3 || length > 50 {
			return invalid("tags", "Length must be 3-50 characters")
		}
	}
	return nil
}

func checkAutoscaler(a *autoscalerChangeJSON, largest int) *response {
	switch {
	case a == nil || a.Min == nil && a.Max == nil:
		return nil
	case a.Min == nil || a.Max == nil:
		return invalid("autoscaler", "min and max require each other")
	case *a.Min < 1 || *a.Min > largest:
		return invalid("autoscaler.min", "Must be 1-%d", largest)
	case *a.Max < *a.Min || *a.Max > largest:
		return invalid("autoscaler.max", "Must be %d-%d", *a.Min, largest)
	}
	return nil
}

func checkDisks(disks []diskJSON, freeMiB int) *response {
	if len(disks) > maxDisks {
		return invalid("disks", "At most %d disks are allowed", maxDisks)
	}
	for i, disk := range disks {
		if disk.Size < 1 || disk.Size > freeMiB {
			return invalid(fmt.Sprintf("disks[%d].size", i), "Must be 1-%d", freeMiB)
		}
		freeMiB -= disk.Size
		if refusal := checkOneOf(fmt.Sprintf("disks[%d].type", i), disk.Type, "raw", "ext4"); refusal != nil {
			return refusal
		}
	}
	return nil
}

func checkNodeLabels(labels map[string]string) *response {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(key) > maxNodeLabelKey || len(content.IsLabelKey(key)) > 0 {
			return invalid("labels", "%q is not a valid key", key)
		}
		if len(content.IsLabelValue(labels[key])) > 0 {
			return invalid("labels", "%q is not a valid value", labels[key])
		}
	}
	return nil
}

func checkTaints(taints []taintJSON) *response {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range taints {
		switch field := fmt.Sprintf("taints[%d].", i); {
		case len(taint.Key) > maxTaintKeyLength || len(content.IsLabelKey(taint.Key)) > 0:
			return invalid(field+"key", "%q is not a valid key", taint.Key)
		case taint.Value == nil:
			return invalid(field+"value", "value is required, but may be empty")
		case len(content.IsLabelValue(*taint.Value)) > 0:
			return invalid(field+"value", "%q is not a valid value", *taint.Value)
		case !slices.Contains(effects, taint.Effect):
			return invalid(field+"effect", "Must be one of %q", effects)
		}
	}
	return nil
}

func (l *LKE) checkPoolUpgrade(p *nodePool, version string, count int) *response {
	fewest := 3
	if minorOf(p.version) == "1.32" {
		fewest = 2
	}
	if !l.offers(version, true) {
		return invalid("k8s_version", "%q is not on offer", version)
	}
	if count < fewest {
		return invalid("k8s_version", "A pool needs at least %d nodes to be upgraded", fewest)
	}
	return nil
}

// checkRoom refuses an order for more machines, of these types, than a cluster or the account may have.
func (l *LKE) checkRoom(c *cluster, added int, types ...string) *response {
	inAccount, inCluster := added, added
	for _, p := range l.pools {
		inAccount += len(p.machines)
		if p.cluster == c {
			inCluster += len(p.machines)
		}
	}
	switch _, largest := c.maxNodes(); {
	case added <= 0:
		return nil
	case l.script.accountLimit >= 0 && inAccount > l.script.accountLimit:
		return invalid("", "Account Limit reached. Please open a support ticket.")
	case slices.ContainsFunc(types, func(linodeType string) bool { return l.script.soldOut[linodeType] }):
		return new(failure(http.StatusForbidden, "The Linode plan you chose is not currently available in the selected region.", ""))
	case inCluster > largest:
		return invalid("count", "A cluster may have at most %d nodes", largest)
	}
	return nil
}
