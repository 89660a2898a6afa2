package faults

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

// pause lasts for longer than a reservation at times.
func (s *simulation) pause() {
	s.faults.pauseUntil = s.Clock.Now().Add(s.upTo(oneOf(s.random, 2*time.Minute, 5*time.Minute, 45*time.Minute)))
	s.setPaused(true)
}

func (s *simulation) resumeIfDue() {
	if s.paused && !s.Clock.Now().Before(s.faults.pauseUntil) {
		s.setPaused(false)
	}
}

func (s *simulation) setPaused(paused bool) {
	s.note("the operator sets paused to " + strconv.FormatBool(paused))
	s.paused = paused
	s.Cluster.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: kube.PauseNamespace, Annotations: map[string]string{kube.PauseAnnotation: strconv.FormatBool(paused)},
	}})
}

// checkNotPaused is called for each change to the cloud or a workload. A process whose caches are stale cannot know of the pause.
func (s *simulation) checkNotPaused(change any) {
	if s.paused && s.process.resumeWatches == nil {
		s.violate(pauseHolds, "Trimtab sent %+v", change)
	}
}
