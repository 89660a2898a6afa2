package faults

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// addWebhook has the running process size new pods. It fails open while the process is dead or frozen, or cannot be reached.
func (s *simulation) addWebhook() {
	s.config.Controller.Webhook.Check = s.checkWebhook
	s.Cluster.SetAdmission(func(old, pod *corev1.Pod) error {
		if s.process.Process == nil || s.process.killed || s.process.successor != nil || s.webhookIsDown() {
			return nil
		}
		err := s.process.Controller.AdmitPod(old, pod)
		if old == nil && pod.Annotations["trimtab.dev/sized"] != "" {
			s.counts["sizes a new pod"]++
		}
		return err
	})
}

func (s *simulation) webhookIsDown() bool { return s.Clock.Now().Before(s.faults.webhookUntil) }

func (s *simulation) checkWebhook() error {
	if s.webhookIsDown() {
		return errInjected
	}
	return nil
}

func (s *simulation) webhookOutage() {
	if s.config.Controller.Webhook.Check != nil {
		s.faults.webhookUntil = s.Clock.Now().Add(s.upTo(10 * time.Minute))
		s.note("webhook outage", "until", s.faults.webhookUntil)
	}
}
