package prometheus

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/kpi"
)

func TestHistoryTakesOnlyTheWorkloadsPods(t *testing.T) {
	long := strings.Repeat("a", 52)
	for _, c := range []struct {
		kind, name        string
		sets, pods        []string
		matches, excludes []string
	}{
		{
			kind: "Deployment", name: "web", matches: []string{"web-7d9f8b6c5-x2k4p", "web-5c44b8d7f9-bq7zt"},
			excludes: []string{"web-admin-7d9f8b6c5-x2k4p", "web-admin-x2k4p", "web-db-x2k4p", "web-0", "web-29456789-x2k4p", "myweb-7d9f8b6c5-x2k4p"},
		},
		{kind: "Deployment", name: "a.b", matches: []string{"a.b-7d9f8b6c5-x2k4p"}, excludes: []string{"a-b-7d9f8b6c5-x2k4p"}},
		{kind: "StatefulSet", name: "db", matches: []string{"db-0", "db-12"}, excludes: []string{"db-replica-0", "db-1-0"}},
		{kind: "ReplicaSet", name: "web", matches: []string{"web-x2k4p"}, excludes: []string{"web-admin", "web-7d9f8b6c5-x2k4p"}},
		{kind: "Deployment", name: long, sets: []string{long + "-7d9f8b6c5"}, matches: []string{long + "-7d9f8x2k4p"}},
		{
			kind: "Deployment", name: long + "-orders", sets: []string{long + "-orders-7d9f8b6c5"}, pods: []string{long + "-orderx2k4p"},
			matches: []string{long + "-orderx2k4p"}, excludes: []string{long + "-orderbq7zt"},
		},
		{kind: "Cluster", name: "pg", pods: []string{"pg-primary"}, matches: []string{"pg-primary"}, excludes: []string{"pg-backup"}},
	} {
		pattern := regexp.MustCompile("^(?:" + podPattern(kpi.HistoryQuery{Workload: kpi.Workload{Kind: c.kind, Name: c.name}, ReplicaSets: c.sets, Pods: c.pods}) + ")$")
		for _, pod := range c.matches {
			assert.Regexp(t, pattern, pod)
		}
		for _, pod := range c.excludes {
			assert.NotRegexp(t, pattern, pod)
		}
	}
}
