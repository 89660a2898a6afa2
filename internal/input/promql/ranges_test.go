package promql_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/input/promql"
)

func TestShortestRange(t *testing.T) {
	for query, want := range map[string]promql.Range{
		`rate(requests_total[1m])`:                             {Selector: `requests_total`, Window: time.Minute},
		`sum by (le) (rate(a_bucket {app="web"} [ 1m30s ]))`:   {Selector: `a_bucket {app="web"}`, Window: 90 * time.Second},
		`rate(a[5m]) / rate(job:b:sum{c=~"[1s]}",d='\''}[2m])`: {Selector: `job:b:sum{c=~"[1s]}",d='\''}`, Window: 2 * time.Minute},
		`rate({"http.requests", job="shop/web"}[30s])`:         {Selector: `{"http.requests", job="shop/web"}`, Window: 30 * time.Second},
		"rate(a[5m]) # or b[1s]\n":                             {Selector: `a`, Window: 5 * time.Minute},
		"rate(a # a note\n[5m])":                               {Selector: `a`, Window: 5 * time.Minute},
		`max_over_time(rate(a[5m])[1m:10s])`:                   {Selector: `a`, Window: 5 * time.Minute},
		`max_over_time(a[1m:10s])`:                             {},
		`rate(a[$__rate_interval])`:                            {},
		`rate(a{b="c[1m])`:                                     {},
		`[1m]`:                                                 {},
		`rate(a[`:                                              {},
		``:                                                     {},
	} {
		got, found := promql.ShortestRange(query)
		assert.Equal(t, want, got, query)
		assert.Equal(t, want.Window > 0, found, query)
	}
}
