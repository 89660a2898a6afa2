package promql_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/input/promql"
)

func TestWindowsLeavesOutStringsAndComments(t *testing.T) {
	query := "max_over_time(rate(a{b=~\"[5m]\"}[ 1m30s ])[10m:15s]) # [1h]\n + rate(c[$range]) + d["
	assert.Equal(t, []time.Duration{90 * time.Second, 10 * time.Minute}, promql.Windows(query))
}
