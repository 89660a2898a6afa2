package newpods

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	// cacheLag is how long the webhook's replicas may take to learn that an intent's pods are to be sized.
	cacheLag = 5 * time.Second
	// missHold is how long a pod that the webhook missed speaks against it. A workload may make no other for weeks.
	missHold = time.Hour
)

// Errors that say why pods do not reach the webhook. Any other means that it is down.
var (
	ErrNoWebhook = errors.New("the controller runs without its webhook")
	ErrStarting  = errors.New("the webhook is starting")
	// ErrExcluded is wrapped by the error for a workload that the webhook's configuration leaves out.
	ErrExcluded = errors.New("the webhook is not asked about these pods")
)

// Obstacle is why new pods do not get their size, in the terms of the NewPodsSized condition. The zero value is none.
type Obstacle struct{ Reason, Message string }

// Reach follows whether one workload's pods reach the webhook. The zero value is ready.
type Reach struct {
	// since is from when they should have, or zero.
	since time.Time
}

// Observe returns what keeps the next pod from getting its size. The error is what the webhook says of itself.
// The pods themselves have the last word, as its checks cannot foresee all that the API server does.
func (r *Reach) Observe(webhook error, pods []*corev1.Pod, now time.Time) Obstacle {
	if webhook != nil {
		r.since = time.Time{}
		return obstacleOf(webhook)
	}
	if r.since.IsZero() {
		r.since = now
	}
	var newest time.Time
	for _, pod := range pods {
		if created := pod.CreationTimestamp.Time; created.After(newest) {
			newest = created
		}
	}
	if newest.Sub(r.since) <= cacheLag || now.Sub(newest) >= missHold {
		return Obstacle{}
	}
	for _, pod := range pods {
		if pod.CreationTimestamp.Time.Equal(newest) && !admission.SizedAtStart(pod) {
			return Obstacle{v1alpha1.ReasonWebhookMissed, fmt.Sprintf("the newest pod, %s, was not sized by the webhook, or another one overrode it", pod.Name)}
		}
	}
	return Obstacle{}
}

func obstacleOf(err error) Obstacle {
	switch {
	case errors.Is(err, ErrNoWebhook):
		return Obstacle{v1alpha1.ReasonNoWebhook, err.Error()}
	case errors.Is(err, ErrStarting):
		return Obstacle{v1alpha1.ReasonWebhookStarting, err.Error()}
	case errors.Is(err, ErrExcluded):
		return Obstacle{v1alpha1.ReasonWebhookMissed, err.Error()}
	}
	return Obstacle{v1alpha1.ReasonWebhookDown, "the webhook does not work: " + err.Error()}
}
