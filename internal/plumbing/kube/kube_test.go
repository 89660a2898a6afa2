package kube_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

var lease = kube.Lease{Namespace: "kube-system", Name: "test"}

// candidate is a process that leads until its context ends, and then takes windDown to stop.
type candidate struct {
	stop         context.CancelFunc
	began, ended chan time.Time
	result       chan error
}

func runCandidate(t *testing.T, cluster *fake.Cluster, windDown time.Duration) *candidate {
	ctx, stop := context.WithCancel(t.Context())
	c := &candidate{stop, make(chan time.Time, 1), make(chan time.Time, 1), make(chan error, 1)}
	go func() {
		c.result <- kube.Lead(ctx, cluster.Client(), lease, func(ctx context.Context) error {
			c.began <- time.Now()
			<-ctx.Done()
			<-time.After(windDown)
			c.ended <- time.Now()
			return nil
		})
	}()
	return c
}

func TestSuccessorFollowsPromptlyAndNeverOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fake.NewCluster(fake.ClusterOptions{})
		first := runCandidate(t, cluster, time.Minute)
		<-first.began
		second, third := runCandidate(t, cluster, 0), runCandidate(t, cluster, 0)
		<-time.After(time.Minute)
		third.stop()
		require.NoError(t, <-third.result)
		assert.Empty(t, third.began)

		first.stop()
		require.NoError(t, <-first.result)
		ended := <-first.ended
		assert.WithinRange(t, <-second.began, ended, ended.Add(5*time.Second))
		second.stop()
		require.NoError(t, <-second.result)
	})
}

func TestLeaderStopsBeforeItsLeaseRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fake.NewCluster(fake.ClusterOptions{})
		leader := runCandidate(t, cluster, 0)
		began := <-leader.began
		cluster.Intercept(func(fake.Request) error { return errors.New("unreachable") })
		require.ErrorIs(t, <-leader.result, kube.ErrLostLease)
		assert.Less(t, (<-leader.ended).Sub(began), 15*time.Second)
	})
}

func TestFailedLeaderReleasesItsLease(t *testing.T) {
	cluster, failure := fake.NewCluster(fake.ClusterOptions{}), errors.New("failed")
	require.ErrorIs(t, kube.Lead(t.Context(), cluster.Client(), lease, func(context.Context) error { return failure }), failure)
	stored, err := cluster.Client().CoordinationV1().Leases(lease.Namespace).Get(t.Context(), lease.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Empty(t, *stored.Spec.HolderIdentity)
}

func TestFrequentEventsDoNotSilenceRareOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewCluster(fake.ClusterOptions{}).Client()
		recorder, stop := kube.NewRecorder(t.Context(), client, "test")
		defer stop()
		about := &v1alpha1.Intent{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
		for range 100 {
			recorder.Event(about, corev1.EventTypeNormal, "Frequent", "again")
		}
		<-time.After(time.Second) // an Event is named after its time
		recorder.Event(about, corev1.EventTypeWarning, "Rare", "once")
		synctest.Wait()
		events, err := client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Rare"})
		require.NoError(t, err)
		require.Len(t, events.Items, 1)
		assert.Equal(t, "Intent", events.Items[0].InvolvedObject.Kind)
	})
}

func TestCachesDropOnlyWhatIsUnused(t *testing.T) {
	cluster := fake.NewCluster(fake.ClusterOptions{})
	pod := fake.Pod("web", "1", "1Gi")
	pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	cluster.Add(fake.Node("node", "4", "8Gi"), pod)
	cluster.Step()
	want := cluster.Pods()[0].DeepCopy()

	bulky := want.DeepCopy()
	bulky.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	bulky.Annotations[corev1.LastAppliedConfigAnnotation] = "{}"
	bulky.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "secret"}}
	bulky.Spec.Volumes = append(bulky.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}})
	cluster.Add(bulky)

	factory := kube.NewInformers(cluster.Client())
	t.Cleanup(factory.Shutdown)
	pods := factory.Core().V1().Pods().Lister()
	factory.StartWithContext(t.Context())
	require.NoError(t, factory.WaitForCacheSyncWithContext(t.Context()).Err)
	got, err := pods.Pods("default").Get("web")
	require.NoError(t, err)
	want.ResourceVersion, want.Generation, want.Status.ContainerStatuses[0].Image = got.ResourceVersion, got.Generation, ""
	want.Status.Conditions = []corev1.PodCondition{want.Status.Conditions[0], want.Status.Conditions[3]} // scheduled and ready
	assert.Equal(t, want, got)
}

func TestLeaderStopsAsSoonAsItSeesAnotherHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fake.NewCluster(fake.ClusterOptions{})
		leader := runCandidate(t, cluster, 0)
		began := <-leader.began
		synctest.Wait()
		stored, err := cluster.Client().CoordinationV1().Leases(lease.Namespace).Get(t.Context(), lease.Name, metav1.GetOptions{})
		require.NoError(t, err)
		stored.Spec.HolderIdentity = new("another")
		cluster.Add(stored)
		err = <-leader.result
		require.ErrorIs(t, err, kube.ErrLostLease)
		assert.NotErrorIs(t, err, context.Canceled)
		assert.Less(t, (<-leader.ended).Sub(began), 3*time.Second)
	})
}
