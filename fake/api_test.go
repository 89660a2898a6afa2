package fake_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/fake/internal/apitest"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

func TestAPIKeepsKubernetesRules(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	apitest.Run(t, c.Client(), func(t *testing.T, done func() bool) {
		c.Step()
		require.True(t, done())
	})
}

func TestInformersAreUpdatedByEachWrite(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	c.Add(fake.Pod("first", "", ""))
	pods, client := c.Informers().Core().V1().Pods(), c.Client().CoreV1().Pods(ns)
	var seen []string
	handle, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { seen = append(seen, "add "+obj.(*corev1.Pod).Name) },
		UpdateFunc: func(_, obj any) { seen = append(seen, "update "+obj.(*corev1.Pod).Name) },
		DeleteFunc: func(obj any) { seen = append(seen, "delete "+obj.(*corev1.Pod).Name) },
	})
	require.NoError(t, err)

	c.Step()
	require.NoError(t, client.Delete(t.Context(), "first", metav1.DeleteOptions{}))
	require.NoError(t, pods.Informer().RemoveEventHandler(handle))
	c.Add(fake.Pod("second", "", ""))
	assert.Equal(t, []string{"add first", "update first", "delete first"}, seen)
	cached, err := pods.Lister().List(labels.Everything())
	require.NoError(t, err)
	assert.Equal(t, []string{"second"}, podNames(cached))

	c.ResetInformers()
	c.Add(fake.Pod("third", "", ""))
	assert.Len(t, pods.Informer().GetStore().List(), 1, "cut off")
	assert.Len(t, c.Informers().Core().V1().Pods().Informer().GetStore().List(), 2)
}

func TestHandlersMayUseTheClient(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	client := c.Client().CoreV1().Pods(ns)
	_, err := c.Informers().Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			assert.NoError(t, client.Delete(t.Context(), obj.(*corev1.Pod).Name, metav1.DeleteOptions{}))
		},
	})
	require.NoError(t, err)
	_, err = client.Create(t.Context(), fake.Pod("a", "", ""), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Empty(t, c.Pods())
}

func TestTransformLeavesTheStoredObjectAlone(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	pods := c.Informers().Core().V1().Pods()
	require.NoError(t, pods.Informer().SetTransform(func(obj any) (any, error) {
		clear(obj.(*corev1.Pod).Labels)
		return obj, nil
	}))
	c.Add(fake.Pod("a", "", ""))
	cached, err := pods.Lister().Pods(ns).Get("a")
	require.NoError(t, err)
	assert.Empty(t, cached.Labels)
	assert.NotEmpty(t, c.Pods()[0].Labels)
}

func TestOrdinaryInformersWorkToo(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	c.Add(fake.Pod("listed", "", ""))
	factory := informers.NewSharedInformerFactory(c.Client(), 0)
	added := make(chan string, 2)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { added <- obj.(*corev1.Pod).Name },
	})
	require.NoError(t, err)
	factory.StartWithContext(t.Context())
	t.Cleanup(factory.Shutdown)
	assert.Equal(t, "listed", <-added)
	c.Add(fake.Pod("watched", "", ""))
	assert.Equal(t, "watched", <-added)
}

func TestWatchMissesNothingOrSaysSo(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	pods := c.Client().CoreV1().Pods(ns)
	c.Add(fake.Pod("old", "", ""))
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	c.Add(fake.Pod("other", "", ""), fake.Pod("web", "", ""))
	options := metav1.ListOptions{ResourceVersion: list.ResourceVersion, LabelSelector: "app=web"}
	w, err := pods.Watch(t.Context(), options)
	require.NoError(t, err)
	relabelled := fake.Pod("web", "", "")
	relabelled.Labels = nil
	c.Add(relabelled)
	w.Stop()
	var kinds []watch.EventType
	for event := range w.ResultChan() {
		kinds = append(kinds, event.Type)
	}
	assert.Equal(t, []watch.EventType{watch.Added, watch.Deleted}, kinds)

	for range 1000 {
		c.Add(relabelled)
	}
	_, err = pods.Watch(t.Context(), options)
	assert.True(t, apierrors.IsResourceExpired(err), "%v", err)
}

func TestIntentsAreServed(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	intents := c.Intents().Intents(ns)
	created, err := intents.Create(t.Context(), &v1alpha1.Intent{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	created.Status.ObservedGeneration = created.Generation
	_, err = intents.UpdateStatus(t.Context(), created, metav1.UpdateOptions{})
	require.NoError(t, err)
	c.Add(&v1alpha1.KPIProfile{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "p95"}})

	cached := c.Informers().InformerFor(&v1alpha1.Intent{}, nil).GetStore().List()
	require.Len(t, cached, 1)
	assert.EqualValues(t, 1, cached[0].(*v1alpha1.Intent).Status.ObservedGeneration)
	profiles, err := c.Intents().KPIProfiles("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, profiles.Items, 1)
}

func TestOldEventsExpire(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	for i := range 3000 {
		c.Add(&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: fmt.Sprint(i)}})
	}
	events := c.Client().CoreV1().Events(ns)
	list, err := events.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.LessOrEqual(t, len(list.Items), 1000)
	_, err = events.Get(t.Context(), "2999", metav1.GetOptions{})
	assert.NoError(t, err)
}
