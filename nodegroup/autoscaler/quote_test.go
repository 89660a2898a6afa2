package autoscaler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
)

func TestAQuoteDuringAScanIsAnsweredFromTheLastOne(t *testing.T) {
	w := smallWorld(t)
	w.cluster.Add(fake.Deployment("web", 2, "500m", ""))
	w.run(time.Minute)
	r := reservationFor("web", 2)
	before := w.quote(r)

	// The scan logs this budget once it has taken in that the pods are other ones, and before it decides.
	w.cluster.Add(fake.Deployment("web", 0, "500m", ""), fake.Deployment("other", 3, "500m", ""))
	budget := fake.Budget("other", 1)
	budget.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Resembles"}}
	w.cluster.Advance(time.Minute)
	w.cluster.Add(budget)
	var during nodegroup.Quote
	ctx := klog.NewContext(w.ctx, funcr.New(func(_, line string) {
		if strings.Contains(line, "invalid selector") {
			during = w.quote(r)
		}
	}, funcr.Options{Verbosity: 1}))
	require.NoError(t, w.scaler.Scan(ctx))
	require.Equal(t, before, during)
	require.NotEqual(t, before.Nodes, w.quote(r).Nodes)
}
