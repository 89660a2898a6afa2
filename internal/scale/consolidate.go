package scale

import (
	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup"
)

type consolidation struct {
	New []nodegroup.InstanceID `json:"new,omitempty"`
}

func (c *consolidation) role(nodegroup.InstanceID) string { return "" }
func (s *scan) consolidate()                              {}
func (s *scan) heldBack(*node, *census.Cohort) bool       { return false }
