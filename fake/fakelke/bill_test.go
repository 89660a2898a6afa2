package fakelke_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestCapsEachMachinesMonth(t *testing.T) {
	const day = 24 * time.Hour
	clock := fakelke.NewClock()
	start := clock.Now()
	cloud := fakelke.New(fakelke.Options{Clock: clock, Region: "id-cgk"})
	cloud.AddPool(pool.Spec{Type: "g6-standard-4"})
	clock.Step(31 * day)
	require.Equal(t, 57.6, cloud.Bill(), "January costs the region's monthly price")
	require.Zero(t, cloud.BillBetween(start.Add(29*day), clock.Now()))

	cloud.AddPool(pool.Spec{Type: "g6-standard-4"})
	clock.Step(day)
	require.InDelta(t, 57.6+2*24*0.086, cloud.Bill(), 1e-6)
}
