package fake_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/kpi"
)

func ExampleKPISource() {
	source := fake.NewKPISource()
	source.Set("p95", 240)
	fmt.Println(source.Query(context.Background(), kpi.Query{Name: "default/p95"}))
	source.SetOutage(errors.New("connection refused"))
	fmt.Println(source.Query(context.Background(), kpi.Query{Name: "default/p95"}))
	// Output:
	// [{map[] 240}] <nil>
	// [] connection refused
}

func TestKPISourceGivesTheMostSpecificAnswer(t *testing.T) {
	source := fake.NewKPISource()
	query := kpi.Query{Name: "shop/p95", Expr: "latency", Workload: kpi.Workload{Name: "web"}}
	expect := func(want ...kpi.Series) {
		t.Helper()
		series, err := source.Query(t.Context(), query)
		require.NoError(t, err)
		assert.Equal(t, want, series)
	}
	expect()
	source.Set("p95", 1)
	expect(kpi.Series{Value: kpi.Known(1)})
	source.SetFunc("shop/p95", func(w kpi.Workload) float64 { return float64(len(w.Name)) })
	expect(kpi.Series{Value: kpi.Known(3)})
	source.SetByHost("latency", "node", map[string]float64{"a": 5})
	expect(kpi.Series{Labels: map[string]string{"node": "a"}, Value: kpi.Known(5)})
	source.Unset("latency")
	expect()
	assert.Equal(t, 5, source.Queries())
}

func TestKPISourceFaults(t *testing.T) {
	source, down := fake.NewKPISource(), errors.New("down")
	errorOf := func(name string) error {
		_, err := source.Query(t.Context(), kpi.Query{Name: name})
		return err
	}
	source.Fail("p95", down)
	assert.ErrorIs(t, errorOf("p95"), down)
	assert.NoError(t, errorOf("rps"))
	source.SetOutage(down)
	assert.ErrorIs(t, errorOf("rps"), down)
	source.SetOutage(nil)
	assert.NoError(t, errorOf("rps"))
}
