package fake_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
)

func quotaOf(name corev1.ResourceName, hard string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(hard)}},
	}
}

func usedOf(t *testing.T, c *fake.Cluster, name corev1.ResourceName) string {
	t.Helper()
	quota, err := c.Client().CoreV1().ResourceQuotas(ns).Get(t.Context(), "team", metav1.GetOptions{})
	require.NoError(t, err)
	used := quota.Status.Used[name]
	return used.String()
}

func TestQuotaFollowsPodsAndItsOwnChanges(t *testing.T) {
	c := clusterWith(2, fake.ClusterOptions{})
	c.Add(quotaOf("requests.cpu", "3"), fake.Job("work", 2, "1", "", time.Minute))
	c.Step()
	c.Add(fake.Deployment("web", 5, "1", ""))
	c.Step()
	assert.Len(t, c.ReadyPods("web"), 1)
	c.Advance(time.Minute)
	assert.Len(t, c.ReadyPods("web"), 3, "pods that have ended take nothing")

	c.Add(quotaOf("pods", "4"))
	c.Step()
	assert.Len(t, c.ReadyPods("web"), 4)
	scaleWeb(t, c, 2)
	c.Step()
	assert.Equal(t, "2", usedOf(t, c, "pods"))
}

func TestQuotaNeedsWhatItBoundsToBeStated(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	c.Add(quotaOf("limits.memory", "2Gi"), fake.Deployment("web", 3, "100m", "100Mi"))
	_, err := c.Client().CoreV1().Pods(ns).Create(t.Context(), fake.Pod("a", "1", "1Gi"), metav1.CreateOptions{})
	require.ErrorContains(t, err, "must specify limits.memory for: app")

	c.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "defaults"}, Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Max: corev1.ResourceList{"memory": resource.MustParse("1Gi")}}},
	}})
	c.Step()
	assert.Len(t, c.ReadyPods("web"), 2)
	assert.Equal(t, "2Gi", usedOf(t, c, "limits.memory"))
}

func TestQuotaCountsOtherObjects(t *testing.T) {
	for _, name := range []corev1.ResourceName{"configmaps", "count/configmaps"} {
		c := fake.NewCluster(fake.ClusterOptions{})
		c.Add(quotaOf(name, "1"))
		c.Step()
		create := func(namespace string) error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a"}}
			_, err := c.Client().CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
			return err
		}
		require.NoError(t, create("other"))
		require.NoError(t, create(ns))
		assert.True(t, apierrors.IsForbidden(create(ns)), name)
		c.Step()
		assert.Equal(t, "1", usedOf(t, c, name))
	}
}

// The index of budgets must select the same pods as a list with the budget's selector does.
func TestBudgetsCountThePodsThatTheySelect(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	c := clusterWith(1, fake.ClusterOptions{})
	for range 5 {
		for i := range 30 {
			pod := fake.Pod(fmt.Sprint("p", i), "", "")
			pod.Namespace, pod.Labels = pick(ns, "other"), map[string]string{"a": pick("x", "y", "z"), pick("b", "c"): pick("x", "y")}
			budget := fake.Budget(pod.Name, 1)
			selector, err := metav1.ParseToLabelSelector(pick("", "a=x", "a=y,b=x", "a in (x,z)", "a notin (x),c=y", "b", "!b", "d=x"))
			require.NoError(t, err)
			budget.Namespace, budget.Spec.Selector = pick(ns, "other"), selector
			c.Add(pod, budget)
		}
		c.Step()
		budgets, err := c.Client().PolicyV1().PodDisruptionBudgets("").List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, budget := range budgets.Items {
			selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
			require.NoError(t, err)
			pods, err := c.Informers().Core().V1().Pods().Lister().Pods(budget.Namespace).List(selector)
			require.NoError(t, err)
			require.EqualValues(t, len(pods), budget.Status.CurrentHealthy, selector)
		}
	}
}
