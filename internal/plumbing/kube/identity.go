package kube

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// identitySuffix marks a Lease's holder as Trimtab.
const identitySuffix = "_trimtab"

var (
	// unmarkedIdentity is that of earlier releases, and also of any program built on controller-runtime.
	unmarkedIdentity = regexp.MustCompile(`^(.*)_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// podSuffix is what a Deployment or a StatefulSet adds to its own name to name a pod.
	podSuffix = regexp.MustCompile(`(-[a-z0-9]{1,10}-[a-z0-9]{5}|-[0-9]+)$`)
)

func newIdentity(host string) string { return host + "_" + string(uuid.NewUUID()) + identitySuffix }

// isTrimtab reports whether a Lease's holder is Trimtab, as seen from a process on host. An earlier
// release is known by its pod's name, which is that of a shipped manifest or of this process's own workload.
func isTrimtab(holder, host string) bool {
	if strings.HasSuffix(holder, identitySuffix) {
		return true
	}
	match := unmarkedIdentity.FindStringSubmatch(holder)
	return match != nil && (strings.Contains(match[1], "trimtab") || podSuffix.ReplaceAllString(match[1], "") == podSuffix.ReplaceAllString(host, ""))
}
