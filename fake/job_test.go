package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
)

// jobState is the status of the Job "work". Reason is that of its condition, if it has one.
type jobState struct {
	Active, Succeeded, Failed int32
	Reason                    string
}

func stateOfJob(t *testing.T, c *fake.Cluster) jobState {
	t.Helper()
	job, err := c.Client().BatchV1().Jobs(ns).Get(t.Context(), "work", metav1.GetOptions{})
	require.NoError(t, err)
	state := jobState{Active: job.Status.Active, Succeeded: job.Status.Succeeded, Failed: job.Status.Failed}
	for _, condition := range job.Status.Conditions {
		state.Reason = condition.Reason
	}
	return state
}

func startJob(pods int32, edit func(*batchv1.JobSpec)) *fake.Cluster {
	c := clusterWith(1, fake.ClusterOptions{})
	job := fake.Job("work", pods, "2", "", time.Minute)
	edit(&job.Spec)
	c.Add(job)
	c.Step()
	return c
}

func TestJobRunsInTheRoomThatItsPodsLeave(t *testing.T) {
	c := startJob(3, func(spec *batchv1.JobSpec) { spec.TTLSecondsAfterFinished = new(int32(60)) })
	assert.Len(t, c.ReadyPods("work"), 2)
	assert.Equal(t, "batch/v1", metav1.GetControllerOf(c.Pods()[0]).APIVersion)
	c.Advance(time.Minute)
	assert.Equal(t, jobState{Active: 1, Succeeded: 2}, stateOfJob(t, c))

	for _, pod := range c.Pods() {
		if pod.Status.Phase == corev1.PodSucceeded {
			require.NoError(t, c.Client().CoreV1().Pods(ns).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		}
	}
	c.Advance(time.Minute)
	assert.Equal(t, jobState{Succeeded: 3, Reason: "CompletionsReached"}, stateOfJob(t, c), "work that was done stays done")
	assert.Len(t, c.Pods(), 1)
	c.Advance(time.Minute)
	assert.Empty(t, c.Pods())
}

func TestJobRetriesLostPodsUpToItsLimit(t *testing.T) {
	for name, lose := range map[string]func(*fake.Cluster, string) error{
		"crash": func(c *fake.Cluster, pod string) error { return c.Crash(ns, pod, fake.Crash{Reason: "OOMKilled"}) },
		"deletion": func(c *fake.Cluster, pod string) error {
			return c.Client().CoreV1().Pods(ns).Delete(t.Context(), pod, metav1.DeleteOptions{})
		},
	} {
		c := startJob(1, func(spec *batchv1.JobSpec) { spec.BackoffLimit = new(int32(1)) })
		require.NoError(t, lose(c, c.ReadyPods("work")[0].Name))
		c.Step()
		assert.Equal(t, jobState{Failed: 1}, stateOfJob(t, c), name)
		c.Advance(10 * time.Second)
		require.Equal(t, jobState{Active: 1, Failed: 1}, stateOfJob(t, c), name)
		require.NoError(t, lose(c, c.ReadyPods("work")[0].Name))
		c.Advance(time.Hour)
		assert.Equal(t, jobState{Failed: 2, Reason: "BackoffLimitExceeded"}, stateOfJob(t, c), name)
	}
}

func TestJobSettings(t *testing.T) {
	for name, want := range map[string]struct {
		edit  func(*batchv1.JobSpec)
		after jobState
	}{
		"one at a time": {func(s *batchv1.JobSpec) { s.Parallelism = nil }, jobState{Active: 1, Succeeded: 1}},
		"work queue":    {func(s *batchv1.JobSpec) { s.Completions = nil }, jobState{Succeeded: 2, Reason: "CompletionsReached"}},
		"deadline":      {func(s *batchv1.JobSpec) { s.ActiveDeadlineSeconds = new(int64(30)) }, jobState{Reason: "DeadlineExceeded"}},
		"suspended":     {func(s *batchv1.JobSpec) { s.Suspend = new(true) }, jobState{Reason: "JobSuspended"}},
		"no run time":   {func(s *batchv1.JobSpec) { s.Template.Annotations = nil }, jobState{Active: 2}},
	} {
		c := startJob(2, want.edit)
		c.Advance(time.Minute)
		assert.Equal(t, want.after, stateOfJob(t, c), name)
	}
}

func TestIndexedJobDoesEachIndexOnce(t *testing.T) {
	c := startJob(3, func(s *batchv1.JobSpec) {
		s.CompletionMode, s.Parallelism = new(batchv1.IndexedCompletion), new(int32(2))
	})
	c.Advance(2 * time.Minute)
	var indexes []string
	for _, pod := range c.Pods() {
		indexes = append(indexes, pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	}
	assert.ElementsMatch(t, []string{"0", "1", "2"}, indexes)
}

func TestEachWorkloadHasItsOwnStartup(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{PodStartup: 30 * time.Second})
	typo := fake.Pod("typo", "", "")
	typo.Annotations = map[string]string{fake.StartupAnnotation: "45"}
	c.Add(typo, fake.Deployment("usual", 1, "", ""),
		fake.WithStartup(fake.Deployment("quick", 1, "", ""), 0), fake.WithStartup(fake.StatefulSet("slow", 1, "", ""), time.Minute))
	start, readyAfter := c.Clock().Now(), map[string]time.Duration{}
	c.Step()
	c.Advance(2 * time.Minute)
	for _, pod := range c.Pods() {
		if ready := podCondition(pod, corev1.PodReady); ready.Status == corev1.ConditionTrue {
			readyAfter[pod.Labels["app"]] = ready.LastTransitionTime.Sub(start)
		} else {
			assert.Contains(t, ready.Message, fake.StartupAnnotation)
		}
	}
	assert.Equal(t, map[string]time.Duration{"quick": 0, "usual": 30 * time.Second, "slow": time.Minute}, readyAfter)
}
