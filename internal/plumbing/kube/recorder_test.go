package kube_test

import (
	"fmt"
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

func TestNoEventIsLostToTheCorrelator(t *testing.T) {
	for name, c := range map[string]struct {
		messages int
		apart    time.Duration
	}{
		"a burst of different ones": {200, time.Millisecond},
		"one at each pass":          {200, 15 * time.Second},
		"the same two by turns":     {2, 15 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewCluster(fake.ClusterOptions{}).Client()
				recorder, stop := kube.NewRecorder(t.Context(), client, "test")
				defer stop()
				about := &v1alpha1.Intent{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
				sent, stored := map[string]int32{}, map[string]int32{}
				for i := range 200 {
					message := fmt.Sprint("replicas ", i%c.messages)
					recorder.Event(about, corev1.EventTypeNormal, "Performed", message)
					sent[message]++
					<-time.After(c.apart)
				}
				synctest.Wait()
				events, err := client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{})
				require.NoError(t, err)
				for _, event := range events.Items {
					stored[event.Message] += event.Count
				}
				assert.Equal(t, sent, stored)
			})
		})
	}
}
