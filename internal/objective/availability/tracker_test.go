package availability

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func at(second int) time.Time { return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC) }

// life plays the kubelet for one pod, which starts at second 0 with a sidecar.
type life struct {
	Tracker
	pod *corev1.Pod
}

func newLife() *life {
	l := &life{pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-0", UID: "first"},
		Status: corev1.PodStatus{
			Phase:                 corev1.PodRunning,
			StartTime:             new(metav1.NewTime(at(0))),
			InitContainerStatuses: make([]corev1.ContainerStatus, 1),
			ContainerStatuses:     make([]corev1.ContainerStatus, 1),
		},
	}}
	l.setReady(0, false)
	return l
}

func (l *life) app() *corev1.ContainerStatus     { return &l.pod.Status.ContainerStatuses[0] }
func (l *life) sidecar() *corev1.ContainerStatus { return &l.pod.Status.InitContainerStatuses[0] }
func (l *life) seen(second int) bool             { return l.Observe(l.pod, at(second)) }
func (l *life) at(second int) float64            { return l.Pod(l.pod, at(second)) }

func (l *life) setReady(second int, ready bool) bool {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	l.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(at(second))}}
	return l.seen(second)
}

func restarted(container *corev1.ContainerStatus, started, ended, resumed int) {
	container.RestartCount++
	container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
		ExitCode: 1, StartedAt: metav1.NewTime(at(started)), FinishedAt: metav1.NewTime(at(ended)),
	}
	container.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at(resumed))}}
}

var crashLoop = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}

func TestLifeBeginsWhenFirstReady(t *testing.T) {
	l := newLife()
	assert.Zero(t, l.at(50))
	restarted(l.app(), 0, 10, 20)
	assert.True(t, l.seen(20), "a crash at start-up is an error all the same")
	assert.False(t, l.setReady(100, true))
	assert.Equal(t, 1.0, l.at(100))
	assert.Equal(t, 1.0, l.at(500))
}

func TestLostReadinessCountsWhileOpenAndAfter(t *testing.T) {
	l := newLife()
	l.setReady(100, true)
	assert.True(t, l.setReady(190, false))
	assert.False(t, l.seen(195), "the same outage is one error")
	assert.InDelta(t, 0.9, l.at(200), 1e-9)
	assert.False(t, l.setReady(220, true))
	assert.InDelta(t, 0.9, l.at(400), 1e-9)
}

func TestEveryKindOfFailureCountsInAnyContainer(t *testing.T) {
	for name, fail := range map[string]func(*corev1.ContainerStatus){
		"crash loop": func(c *corev1.ContainerStatus) { c.State = crashLoop },
		"exit":       func(c *corev1.ContainerStatus) { c.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 2} },
		"OOM kill": func(c *corev1.ContainerStatus) {
			c.State.Terminated = &corev1.ContainerStateTerminated{Reason: "OOMKilled"}
		},
		"restart with no gap":  func(c *corev1.ContainerStatus) { restarted(c, 0, 100, 100) },
		"restart without time": func(c *corev1.ContainerStatus) { c.RestartCount++ },
	} {
		for _, container := range []func(*life) *corev1.ContainerStatus{(*life).app, (*life).sidecar} {
			l := newLife()
			l.setReady(0, true)
			fail(container(l))
			assert.True(t, l.seen(100), name)
			assert.InDelta(t, 0.99, l.at(100), 1e-9, name)
		}
	}
}

func TestARestartBetweenTwoVersionsCostsItsGap(t *testing.T) {
	l := newLife()
	l.setReady(0, true)
	restarted(l.app(), 0, 50, 70)
	assert.True(t, l.seen(90))
	assert.InDelta(t, 0.8, l.at(100), 1e-9)
}

func TestWhatIsNoError(t *testing.T) {
	l := newLife()
	l.sidecar().State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	assert.False(t, l.setReady(10, true), "an init container that completes")
	l.pod.DeletionTimestamp = new(metav1.NewTime(at(50)))
	l.app().State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 143}
	assert.False(t, l.setReady(50, false), "a pod that is being deleted")
}

func TestANewTrackerRebuildsWhatTheStatusTells(t *testing.T) {
	var fresh Tracker
	l := newLife()
	restarted(l.app(), 0, 300, 350)
	l.setReady(400, true)
	assert.InDelta(t, 0.9, fresh.Pod(l.pod, at(1000)), 1e-9)

	l = newLife()
	l.setReady(500, false)
	assert.InDelta(t, 0.5, fresh.Pod(l.pod, at(1000)), 1e-9)

	l = newLife()
	restarted(l.app(), 990, 992, 0)
	l.app().State = crashLoop
	l.setReady(992, false)
	assert.True(t, fresh.Observe(l.pod, at(1000)))
	assert.Zero(t, fresh.Pod(l.pod, at(1000)))
}

func TestAPodOfTheSameNameStartsAfresh(t *testing.T) {
	l := newLife()
	l.setReady(0, true)
	l.setReady(10, false)
	old := l.pod.DeepCopy()
	l.pod.UID = "second"
	l.setReady(20, true)
	assert.Equal(t, 1.0, l.at(30))
	l.Forget(old)
	assert.Len(t, l.pods, 1)
	l.Forget(l.pod)
	assert.Empty(t, l.pods)
}

func TestOnlyTheLastDayCounts(t *testing.T) {
	const hour = 3600
	l := newLife()
	l.setReady(0, true)
	l.setReady(hour, false)
	l.setReady(13*hour, true)
	assert.InDelta(t, 0.5, l.at(24*hour), 1e-9)
	assert.InDelta(t, 0.75, l.at(31*hour), 1e-9)
	assert.Equal(t, 1.0, l.at(37*hour))
}

func TestBoundedHistoryStaysCloseToAFullOne(t *testing.T) {
	const day = 86400
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := newLife()
		l.setReady(0, true)
		var down []bool
		for len(down) < 3*day {
			down = append(down, make([]bool, 1+random.IntN(600))...)
			l.setReady(len(down), false)
			for range 1 + random.IntN(200) {
				down = append(down, true)
			}
			l.setReady(len(down), true)
			require.LessOrEqual(t, len(l.pods[keyOf(l.pod)].outages), maxOutages)
		}
		up := 0.0
		for _, isDown := range down[len(down)-day:] {
			if !isDown {
				up++
			}
		}
		assert.InDelta(t, up/day, l.at(len(down)), 0.005, "seed %d", seed)
	}
}

func TestWorkload(t *testing.T) {
	assert.Zero(t, Workload(nil))
	assert.Zero(t, Workload([]float64{0, 0}))
	assert.InDelta(t, 0.95, Workload([]float64{0.9, 0.5, 0}), 1e-9)
}
