package events

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Sender sends Events to the cluster and to the log.
type Sender struct {
	// Recorder may be nil. It must not be set once passes have begun.
	Recorder record.EventRecorder
	// DryRun sends them only to the log.
	DryRun bool
}

// Send logs and records Events about an intent.
func (s *Sender) Send(ctx context.Context, about *v1alpha1.Intent, events ...Event) {
	for _, event := range events {
		logger := klog.FromContext(ctx)
		if event.Type == corev1.EventTypeNormal && !s.DryRun {
			logger = logger.V(1)
		}
		event.Message = status.Clip(event.Message)
		logger.Info(event.Reason, "message", event.Message)
		s.Record("Intent", about, event)
	}
}

// Record records an Event about an object of one of our kinds.
func (s *Sender) Record(kind string, about metav1.Object, event Event) {
	if s.Recorder == nil || s.DryRun {
		return
	}
	// With a reference, the recorder needs no scheme that knows our kinds.
	s.Recorder.Event(&corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind,
		Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
	}, event.Type, event.Reason, event.Message)
}
