package autoscaler_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

func (s *story) addWindow(l *line) {
	window := autoscaler.Window{Schedule: l.words[0], Duration: l.duration(l.words[1]), TimeZone: l.text("zone", "")}
	s.options.Disruption.Windows = append(s.options.Disruption.Windows, window)
}

// limitDrains sets the number of nodes at once, and fails the story if more working nodes are ever draining.
func (s *story) limitDrains(l *line) {
	limit := int(l.parseNumber(l.words[0]))
	s.options.Disruption.MaxNodes = limit
	s.each = append(s.each, func() {
		draining := 0
		for _, node := range s.cluster.Nodes() {
			if drain, marking := marks.ReadDrain(node); marking == marks.Marked && drain.Cause.Voluntary() {
				draining++
			}
		}
		assert.LessOrEqual(s.t, draining, limit, s.stamp())
	})
}

func (s *story) addService(l *line) {
	s.cluster.Add(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: l.words[0]},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": l.words[0]}, Type: corev1.ServiceType(l.words[1]),
			ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicy(l.text("traffic", "")),
		},
	})
}

func (s *story) forbid(l *line) {
	s.cluster.Intercept(func(r fake.Request) error {
		if slices.Contains(l.words, r.Resource) {
			return apierrors.NewForbidden(corev1.Resource(r.Resource), "", errors.New("no role allows it"))
		}
		return nil
	})
}

// exclude takes a node out of load balancers as an operator would.
func (s *story) exclude(l *line) {
	s.editNode(l.words[0], func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = l.text("value", "") })
}

// wipe takes a drain's taint and record off a node, as an operator or an earlier release would.
func (s *story) wipe(l *line) {
	s.editNode(l.words[0], func(node *corev1.Node) {
		node.Spec.Taints = nil
		delete(node.Annotations, marks.DrainAnnotation)
	})
}

// expectExcluded names all nodes that are out of load balancers.
func (s *story) expectExcluded(l *line) {
	var names []string
	for id, name := range s.names {
		if node := s.nodeOf(id); node != nil && marks.IsExcluded(node) {
			names = append(names, name)
		}
	}
	assert.ElementsMatch(s.t, l.words, names)
}

func TestBadDisruptionOptionsAreAllNamed(t *testing.T) {
	w := smallWorld(t)
	provider, err := w.cloud.Provider(w.config)
	require.NoError(t, err)
	_, err = autoscaler.New(w.cluster.Client(), provider, autoscaler.Options{Disruption: autoscaler.DisruptionOptions{
		MaxNodes: -1,
		Windows:  []autoscaler.Window{{Schedule: "@daily", Duration: time.Hour}, {Schedule: "@daily"}, {Schedule: "nightly", Duration: time.Hour}},
	}})
	for _, want := range []string{"MaxNodes is -1", "Windows[1]: the duration is 0s", `Windows[2]: the schedule "nightly"`} {
		assert.ErrorContains(t, err, want)
	}
}
