package mode

import (
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// PaysBefore reports whether a workload's cost goes to another intent and not to ours,
// which is valid. It goes to the oldest active one or, if none is active, to the oldest.
func PaysBefore(other, ours *v1alpha1.Intent, policy spec.Policy) bool {
	parsed, err := spec.Parse(other, policy)
	if err != nil {
		return false
	}
	if oursActive := ours.Spec.Active == nil || *ours.Spec.Active; parsed.Active != oursActive {
		return parsed.Active
	}
	return isOlder(other, ours)
}
