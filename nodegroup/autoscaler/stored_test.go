package autoscaler_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// The files in testdata/stored are what each version of each format looks like. They must stay readable.

const (
	stateName       = "trimtab-autoscaler-state"
	webReservedName = "trimtab-reservation-82b3ade9d00cd1642a4d"
)

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", "stored", name))
	require.NoError(t, err)
	return string(data)
}

func (w *world) store(name, key, data string) {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name}, Data: map[string]string{key: data}}
	if key == "reservation.json" {
		object.Labels = map[string]string{"trimtab.dev/reservation": "true"}
	}
	w.cluster.Add(object)
}

func TestStoredReservation(t *testing.T) {
	r := webReservation()
	r.Claim = nodegroup.Claim{Pods: 2, MilliCPU: 1200, Release: []nodegroup.InstanceID{"855491"}}
	r.Priority, r.MinPods = 0.5, 1

	written := smallWorld(t)
	written.scan()
	require.NoError(t, written.scaler.Reserve(written.ctx, r))
	assert.JSONEq(t, fixture(t, "reservation-v1.json"), written.configMap(webReservedName).Data["reservation.json"])

	read := smallWorld(t)
	read.store(webReservedName, "reservation.json", fixture(t, "reservation-v1.json"))
	read.scan()
	assert.Equal(t, r.Claim, read.quote(r).Held)
	assert.Len(t, read.cloud.Pools(), 2)
}

func TestStoredReservationWithMemory(t *testing.T) {
	r := webReservation()
	r.Sized, r.Claim = true, nodegroup.Claim{Pods: 2, MilliCPU: 250, Memory: 3 << 30}

	written := smallWorld(t)
	written.store(webReservedName, "reservation.json", fixture(t, "reservation-v1.json"))
	written.scan()
	require.NoError(t, written.scaler.Reserve(written.ctx, r))
	assert.JSONEq(t, fixture(t, "reservation-v2.json"), written.configMap(webReservedName).Data["reservation.json"], "it replaces version 1")

	read := smallWorld(t)
	read.store(webReservedName, "reservation.json", fixture(t, "reservation-v2.json"))
	read.scan()
	assert.Equal(t, r.Claim, read.quote(r).Held)
	assert.Len(t, read.cloud.Pools(), 2, "by CPU, one node would do")
}

func TestHandoverSurvivesARestart(t *testing.T) {
	w, r := smallWorld(t), webReservation()
	w.scan()
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	r.Handover = 90 * time.Second
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	w.kill()
	w.scan()
	assert.Equal(t, r.Claim, w.quote(r).Held)

	r.Handover = -time.Second
	require.ErrorContains(t, w.scaler.Reserve(w.ctx, r), "Handover")
}

func TestWhosePodsAreReservedSurvivesARestart(t *testing.T) {
	for kind, machines := range map[string]int{"": 1, "Deployment": 2} {
		w, r := smallWorld(t), webReservation()
		w.scan()
		require.NoError(t, w.scaler.Reserve(w.ctx, r))
		if kind != "" {
			r.WorkloadKind, r.WorkloadName = kind, "web"
		}
		require.NoError(t, w.scaler.Reserve(w.ctx, r))
		w.kill()
		bare := fake.Pod("bare", "1", "")
		bare.Labels = r.Template.Labels
		w.cluster.Add(bare)
		w.run(time.Minute)
		assert.Len(t, w.cloud.Pools(), machines, "kind %q", kind)
	}
}

func TestStoredState(t *testing.T) {
	w := smallWorld(t)
	w.group("g6-dedicated-2", 10)
	w.store(stateName, "state.json", fixture(t, "state-v1.json"))
	w.cluster.Add(fake.Pod("web", "1", ""))
	w.run(time.Minute)
	assert.Empty(t, w.cloud.Pools(), "an order was under way")
	w.run(time.Minute)
	require.Len(t, w.cloud.Pools(), 1)
	assert.Equal(t, "g6-dedicated-2", w.cloud.Pools()[0].Type, "the cheaper type is backed off")
	assert.Equal(t, 210*time.Second, w.quote(webReservation()).Lead)
}

func TestStoredDrain(t *testing.T) {
	w := smallWorld(t)
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.addPool("b", pool.Spec{Type: "g6-standard-2"})
	w.editNode("a", func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "trimtab.dev/drain", fixture(t, "drain-v1.json"))
		n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Value: "1767225600", Effect: corev1.TaintEffectNoSchedule}}
	})
	w.run(15 * time.Second)
	assert.Nil(t, w.nodeOf(w.poolID("a")))
}

func TestStatusFormat(t *testing.T) {
	w := smallWorld(t)
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.addPool("b", pool.Spec{Type: "g6-standard-2", Count: 2})
	w.cloud.SetSoldOut("g6-standard-2", true)
	w.faulty = true
	w.cluster.Add(fake.Deployment("web", 4, "1700m", ""))
	w.run(30 * time.Second)
	text := w.statusText()
	for _, m := range w.cloud.Machines() {
		text = strings.ReplaceAll(text, m.Name, "NODE")
	}
	// The provider's words are no part of the format.
	text = regexp.MustCompile(`(reason: "|no node group: )[^"]+`).ReplaceAllString(text, "${1}WHY")
	assert.Equal(t, fixture(t, "status-v1.yaml"), text)
}

func TestDataOfANewerVersionIsReportedAndLeftIntact(t *testing.T) {
	const newer = `{"version": 3, "expires": "2026-01-01T00:30:00Z", "pods": "many", "backoffs": 7}`
	w := smallWorld(t)
	w.hasty()
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.addPool("b", pool.Spec{Type: "g6-standard-2"})
	w.store(stateName, "state.json", newer)
	w.store(webReservedName, "reservation.json", newer)
	w.run(20 * time.Minute)
	assert.Equal(t, "NewerVersion", w.nodeStatus("b").Reason, "it may be what the reservation needs")

	require.NoError(t, w.scaler.Reserve(w.ctx, reservationFor("web", 6)))
	w.scan()
	assert.Len(t, w.cloud.Pools(), 3, "the autoscaler still works")
	require.NoError(t, w.scaler.Cancel(w.ctx, "default/web"))
	w.run(15 * time.Minute)
	assert.Len(t, w.cloud.Pools(), 1)
	assert.Equal(t, newer, w.configMap(stateName).Data["state.json"])
	assert.Equal(t, newer, w.configMap(webReservedName).Data["reservation.json"])
	assert.Equal(t, 2, strings.Count(strings.Join(w.log, "\n"), "newer version of Trimtab\" \"configMap\""))
}

// FuzzStored gives the same text as the state, a reservation and a drain. Kubernetes keeps each under a megabyte.
func FuzzStored(f *testing.F) {
	for _, name := range []string{"state-v1.json", "reservation-v1.json", "reservation-v2.json", "drain-v1.json"} {
		f.Add(fixture(f, name))
	}
	for _, odd := range []string{"", "null", "[]", `{"version":1}`, `{"version":-1}`, `{"version":1,"leadSeconds":[-5],"refill":{"g6-standard-2":-1},"consolidation":{"old":["101"],"draining":true}}`} {
		f.Add(odd)
	}
	f.Fuzz(func(t *testing.T, data string) {
		w := smallWorld(t)
		w.addPool("a", pool.Spec{Type: "g6-standard-2"})
		w.cluster.Add(fake.Pod("bare", "1", ""))
		w.store(stateName, "state.json", data)
		w.store(webReservedName, "reservation.json", data)
		w.editNode("a", func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, "trimtab.dev/drain", data) })
		w.run(30 * time.Second)
		assert.Len(t, w.cluster.ReadyPods("bare"), 1)
		assert.GreaterOrEqual(t, w.quote(webReservation()).Lead, time.Duration(0))
	})
}
