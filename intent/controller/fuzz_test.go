package controller_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// FuzzIntent feeds in the texts that the API server passes on unchecked. Whatever they
// are, the intent gets a verdict, unless a newer controller's status forbids it.
func FuzzIntent(f *testing.F) {
	f.Add("default/web", "p95", fixture[v1alpha1.Intent](f, "status-annotation-v1.yaml").Annotations["trimtab.dev/status"])
	f.Add(" Web ", "a/b/c", `{"version":1,"objectives":[{}],"conditions":[{"type":"Met"},{"type":"Met"}],"cpu":{"request":"-1"}}`)
	f.Add("/", strings.Repeat("é", 2000), `{"version":1,"cpu":7}`)
	f.Add("web", "default/", `{"version":9}`)
	f.Add("web", "p95", `{"version":`)
	f.Fuzz(func(t *testing.T, target, measuredBy, status string) {
		w := newWorld(t)
		w.edit(func(i *v1alpha1.Intent) {
			i.Spec.TargetRef.Name, i.Spec.Objectives[0].MeasuredBy = target, measuredBy
			i.Annotations = map[string]string{"trimtab.dev/status": status}
		})
		w.start().run(2 * interval)
		var header struct{ Version int32 }
		newer := json.Unmarshal([]byte(status), &header) == nil && header.Version > 1
		assert.Equal(t, newer, w.met() == "")
		assert.Less(t, len(w.met()), 1100)
	})
}
