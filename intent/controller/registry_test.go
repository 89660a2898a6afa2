package controller_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/intent/controller"
)

func TestControllersOfDifferentIntentsShareARegistry(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		registry := prometheus.NewPedanticRegistry()
		team := func(name string) labels.Selector { return labels.SelectorFromSet(labels.Set{"team": name}) }
		var stop func()
		for _, options := range []controller.Options{{WatchNamespace: "shop"}, {Selector: team("a")}, {Selector: team("b")}} {
			options.Registerer = registry
			w.options = options
			_, stop = w.launch()
		}
		const first = `# HELP trimtab_intent_panics_total Panics that were recovered from.
# TYPE trimtab_intent_panics_total counter
trimtab_intent_panics_total{selector="",watch_namespace="shop"} 0
trimtab_intent_panics_total{selector="team=a",watch_namespace=""} 0
`
		const last = `trimtab_intent_panics_total{selector="team=b",watch_namespace=""} 0` + "\n"
		require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(first+last), "trimtab_intent_panics_total"))
		stop()
		require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(first), "trimtab_intent_panics_total"))
	})
}
