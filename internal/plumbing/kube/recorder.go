package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// NewRecorder returns a recorder of Events about built-in kinds, Intents and KPIProfiles.
// It writes them in the background until stop is called.
func NewRecorder(ctx context.Context, client kubernetes.Interface, component string) (_ record.EventRecorder, stop func()) {
	kinds := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(kinds))
	utilruntime.Must(v1alpha1.AddToScheme(kinds))

	// By default an object's Events are merged into one from the tenth message of a reason, and after 25 all
	// but one in five minutes are dropped. Here only exact repeats are merged, by their count, and limited.
	exact := func(e *corev1.Event) (key, message string) {
		similar, message := record.EventAggregatorByReasonFunc(e)
		return similar + message, message
	}
	perMessage := func(e *corev1.Event) string {
		key, _ := exact(e)
		return key
	}
	broadcaster := record.NewBroadcaster(
		record.WithContext(context.WithoutCancel(ctx)),
		record.WithCorrelatorOptions(record.CorrelatorOptions{KeyFunc: exact, SpamKeyFunc: perMessage, QPS: 1}),
	)
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events(corev1.NamespaceAll)})
	recorder := broadcaster.NewRecorder(kinds, corev1.EventSource{Component: component})
	return recorder.WithLogger(klog.FromContext(ctx)), broadcaster.Shutdown
}
