package autoscaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// A pod that the reservation covers takes its room, and any other needs a node of its own.
func TestAReservationCoversThePodsOfWhatACustomKindOwns(t *testing.T) {
	for owned, machines := range map[nodegroup.Owner]int{
		{Kind: "Deployment", Name: "server"}: 1, {Kind: "Deployment", Name: "other"}: 2, {Kind: "StatefulSet", Name: "server"}: 2,
	} {
		w, r := smallWorld(t), webReservation()
		r.WorkloadKind, r.WorkloadName, r.Selector, r.Through = "WebApp", "web", &metav1.LabelSelector{}, &nodegroup.Owners{}
		w.scan()
		require.NoError(t, w.scaler.Reserve(w.ctx, r))
		r.Through = &nodegroup.Owners{owned}
		require.NoError(t, w.scaler.Reserve(w.ctx, r))
		w.kill()
		w.cluster.Add(fake.Deployment("server", 1, "1", ""))
		w.run(time.Minute)
		assert.Len(t, w.cloud.Pools(), machines, "through %v", owned)
	}
}

func TestThroughNeedsAWorkload(t *testing.T) {
	w, r := smallWorld(t), webReservation()
	w.scan()
	r.Selector, r.Through = &metav1.LabelSelector{}, &nodegroup.Owners{}
	assert.ErrorContains(t, w.scaler.Reserve(w.ctx, r), "to go with Through")
}
