package autoscaler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
)

func (w *world) setPaused(value string) {
	w.cluster.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Annotations: map[string]string{"trimtab.dev/paused": value}}})
}

func TestAPauseAtAnyPointOfAScanStopsItsOrdersEvictionsAndDeletions(t *testing.T) {
	for point, paused := 1, true; paused && !t.Failed(); point++ {
		w, script := busyWorld(t)
		harm := func() int {
			return w.cloud.Requests(fake.LKECreatePool) + w.cloud.Requests(fake.LKEDeletePool) + w.count(isEviction)
		}
		var before int
		paused = false
		w.atCall(point, func() {
			w.setPaused("true")
			paused, before = true, harm()
		})
		if script(w.ctx); !paused {
			w.requireBusy()
			break
		}
		assert.Equal(t, before, harm(), "paused at call %d", point)
		assert.NoError(t, w.scaler.Scan(w.ctx))
		assert.NotContains(t, w.statusText(), "backoff", "an order that the pause stopped is no failure")
		for _, node := range w.cluster.Nodes() {
			assert.False(t, hasMarks(node), "paused at call %d", point)
		}
	}
}
