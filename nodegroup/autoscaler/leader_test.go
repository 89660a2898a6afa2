package autoscaler_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/pool"
)

// busyWorld has a node to drain and delete. Its script then reserves room, and has nodes bought.
func busyWorld(t *testing.T) (w *world, script func(context.Context)) {
	w = smallWorld(t)
	w.hasty()
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.addPool("b", pool.Spec{Type: "g6-standard-2"})
	w.cluster.Add(fake.Deployment("api", 4, "200m", ""))
	w.cluster.Step()
	return w, func(ctx context.Context) {
		scan := func() { _ = w.autoscaler().Scan(ctx) }
		w.cluster.Advance(time.Minute, scan)
		_ = w.scaler.Reserve(w.ctx, reservationFor("web", 4))
		w.cluster.Advance(30*time.Second, scan)
		_ = w.scaler.Cancel(w.ctx, "default/web")
	}
}

// changes counts the requests that change the cloud, a node or a pod.
func (w *world) changes() int {
	return w.cloud.Requests(fake.LKECreatePool) + w.cloud.Requests(fake.LKEDeletePool) +
		w.count(func(r fake.Request) bool { return isWrite(r) && (r.Resource == "nodes" || r.Resource == "pods") })
}

// atCall runs do during the nth call to Linode or the API server, once that call is on its way.
func (w *world) atCall(n int, do func()) {
	call := func() {
		if n--; n == 0 {
			do()
		}
	}
	w.cloud.OnCall(func(fake.LKECall) fake.LKEFault {
		call()
		return fake.LKEFault{}
	})
	w.cluster.Intercept(func(r fake.Request) error {
		if r.Resource != "leases" {
			call()
		}
		return nil
	})
}

// requireBusy checks that the script, left alone, makes every kind of change.
func (w *world) requireBusy() {
	require.Positive(w.t, w.count(isEviction))
	require.Positive(w.t, w.cloud.Requests(fake.LKEDeletePool))
	require.Greater(w.t, w.cloud.Requests(fake.LKECreatePool), 1)
}

// The elector is held back for longer than the scan, which is the worst order in which a process can resume.
func TestALeaderFrozenAtAnyPointChangesNothingWhenItResumes(t *testing.T) {
	for point, frozen := 1, true; frozen && !t.Failed(); point++ {
		synctest.Test(t, func(t *testing.T) {
			w, script := busyWorld(t)
			var electorHeld atomic.Bool
			scanned := make(chan struct{})
			w.cluster.Intercept(func(r fake.Request) error {
				if r.Resource == "leases" && electorHeld.Load() {
					<-scanned
				}
				return nil
			})
			writes := func() int {
				return w.changes() + w.count(func(r fake.Request) bool { return isWrite(r) && r.Resource == "configmaps" })
			}
			var before int
			w.atCall(point, func() {
				electorHeld.Store(true)
				<-time.After(16 * time.Second)
				before = writes()
			})
			err := kube.Lead(w.ctx, w.cluster.Client(), kube.Lease{Namespace: "kube-system", Name: "test"}, func(ctx context.Context) error {
				defer close(scanned)
				// Without its cancellation, only the check of the Lease's age can stop a write.
				script(context.WithoutCancel(ctx))
				return nil
			})
			if frozen = electorHeld.Load(); !frozen {
				w.requireBusy()
				return
			}
			assert.ErrorIs(t, err, kube.ErrLostLease)
			assert.Equal(t, before, writes(), "frozen at call %d", point)
		})
	}
}

func TestAWriteThatArrivesLateOverwritesNoState(t *testing.T) {
	for _, exists := range []bool{false, true} {
		w := smallWorld(t)
		if exists {
			w.cluster.Add(fake.Pod("first", "1500m", ""))
			w.run(5 * time.Minute)
		}
		old, pools := w.autoscaler(), len(w.cloud.Pools())
		w.cluster.Add(fake.Pod("web", "1500m", ""))
		w.cluster.Step()

		// While the old leader's first write is on its way, a successor buys the node.
		var stored string
		overtaken := false
		w.cluster.Intercept(func(r fake.Request) error {
			if isWrite(r) && r.Name == stateName && !overtaken {
				overtaken, w.scaler = true, nil
				w.scan()
				stored = w.configMap(stateName).Data["state.json"]
			}
			return nil
		})
		require.ErrorContains(t, old.Scan(w.ctx), "another writer has changed it")
		assert.Equal(t, stored, w.configMap(stateName).Data["state.json"])
		require.NoError(t, old.Scan(w.ctx), "it goes on from what the other stored")
		assert.Len(t, w.cloud.Pools(), pools+1)
	}
}

func TestItsOwnWriteWithALostReplyIsNotTakenForAnothers(t *testing.T) {
	w := smallWorld(t)
	w.cluster.Add(fake.Pod("web", "1", ""))
	w.cluster.Step()
	mend := w.cluster.InterceptReplies(func(r fake.Request) error {
		if isWrite(r) && r.Name == stateName {
			return errors.New("timeout")
		}
		return nil
	})
	require.ErrorContains(t, w.autoscaler().Scan(w.ctx), "buying nothing")
	mend()
	w.scan()
	assert.Len(t, w.cloud.Pools(), 1)
}

func TestAnotherProgramOnTheLeaseIsReportedUntilItGoes(t *testing.T) {
	const metric = "trimtab_autoscaler_lease_held_by_another_program"
	for _, tc := range []struct {
		holder, leaseName string
		reports           int
	}{
		{"cluster-autoscaler-6d9f7c5b8-x2x4k", "", 1},
		{"trimtab-autoscaler-6d9f7c5b8-x2x4k_0b5e7c1a-3f0e-4c57-9d0e-6a1f2b3c4d5e", "", 0},
		{"cluster-autoscaler-6d9f7c5b8-x2x4k", "trimtab-autoscaler", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := smallWorld(t)
			w.options.LeaseName = tc.leaseName
			w.cluster.Add(&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: &tc.holder, LeaseDurationSeconds: new(int32(60))},
			})
			stop := start(w.ctx, w.autoscaler())
			<-time.After(30 * time.Second)
			synctest.Wait()
			w.mu.Lock()
			events, log := strings.Join(w.events, "\n"), strings.Join(w.log, "\n")
			w.mu.Unlock()
			assert.Equal(t, tc.reports, strings.Count(events, "LeaseHeldByAnotherProgram: Another program, \""+tc.holder))
			assert.Equal(t, tc.reports, strings.Count(log, "--leader-elect-resource-name"))
			assert.EqualValues(t, tc.reports, w.gauge(metric))
			assert.Equal(t, tc.leaseName != "", w.cloud.Requests(fake.LKEAnyCall) > 0, "it scans only under a Lease of its own")

			<-time.After(time.Minute)
			synctest.Wait()
			assert.Zero(t, w.gauge(metric))
			assert.Positive(t, w.cloud.Requests(fake.LKEAnyCall))
			require.NoError(t, stop())
		})
	}
	_, err := smallWorld(t).plain(autoscaler.Options{LeaseName: "My Lease"})
	assert.ErrorContains(t, err, `LeaseName is "My Lease"`)
}

func (w *world) gauge(name string) float64 {
	families, err := w.registry.Gather()
	require.NoError(w.t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	w.t.Fatalf("there is no metric %s", name)
	return 0
}
