package controller_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// Each example of the page goes through the page's steps, with far more replicas than it needs.
func TestTheStepsFromAnHPALoseNoReplica(t *testing.T) {
	page, err := os.ReadFile("../../docs/from-hpa.md")
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, examples, 2)
	for _, example := range examples {
		w := newWorld(t)
		w.deleteIntent()
		w.planner = astar.New(w.actuators, astar.Options{})
		w.SetCPUUse(func(*corev1.Pod, string) float64 { return 0.01 })
		w.source.Set("mail-backlog", 1)
		w.source.Set("mail-arrivals", 1)
		wish, old := addExample(w, example[1])
		name, minimum := wish.Name, wish.Spec.Limits.MinReplicas
		wish.Spec.Limits.MinReplicas = new(int32(8))
		w.Add(fake.Deployment(name, 8, "500m", "128Mi"), wish, old)
		w.Advance(5 * time.Minute)

		w.start().run(10 * time.Minute)
		assert.Contains(t, w.condition(name, v1alpha1.ConditionActing), "False Conflict")
		assert.Contains(t, w.condition(name, v1alpha1.ConditionMet), "True Met")

		require.NoError(t, w.Client().AutoscalingV2().HorizontalPodAutoscalers("default").Delete(w.ctx, old.Name, metav1.DeleteOptions{}))
		w.Advance(10*time.Minute, w.step, func() { require.Len(t, w.ReadyPods(name), 8) })
		assert.Contains(t, w.condition(name, v1alpha1.ConditionActing), "True Active")

		wish.Spec.Limits.MinReplicas = minimum
		w.Add(wish)
		w.run(20 * time.Minute)
		assert.Less(t, len(w.ReadyPods(name)), 8, name)
	}
}

// addExample adds an example's profiles. It returns its intent, and its HPA or the one that KEDA would make.
func addExample(w *world, example string) (wish *v1alpha1.Intent, old *autoscalingv2.HorizontalPodAutoscaler) {
	wish, old = &v1alpha1.Intent{}, &autoscalingv2.HorizontalPodAutoscaler{}
	for document := range strings.SplitSeq(example, "---\n") {
		read := func(into interface {
			runtime.Object
			metav1.Object
		}) runtime.Object {
			require.NoError(w.t, yaml.UnmarshalStrict([]byte(document), into))
			into.SetNamespace("default")
			return into
		}
		switch kind := regexp.MustCompile(`(?m)^kind: (\w+)`).FindStringSubmatch(document)[1]; kind {
		case "Intent":
			read(wish)
		case "KPIProfile":
			w.Add(read(&v1alpha1.KPIProfile{}))
		case "HorizontalPodAutoscaler":
			read(old)
		default:
			require.Equal(w.t, "ScaledObject", kind)
			require.NoError(w.t, yaml.Unmarshal([]byte(document), old))
			old.TypeMeta, old.Namespace, old.Spec.ScaleTargetRef.Kind = metav1.TypeMeta{}, "default", "Deployment"
		}
	}
	return wish, old
}
