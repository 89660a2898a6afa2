package v1alpha1_test

import (
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

func ExampleIntent() {
	manifest, err := yaml.Marshal(v1alpha1.Intent{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "Intent"},
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: v1alpha1.IntentSpec{
			TargetRef:  v1alpha1.TargetRef{Name: "web"},
			Objectives: []v1alpha1.Objective{{Name: "p95", Value: 200, MeasuredBy: "p95latency"}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(manifest))
	// Output:
	// apiVersion: ido.intel.com/v1alpha1
	// kind: Intent
	// metadata:
	//   name: web
	// spec:
	//   objectives:
	//   - measuredBy: p95latency
	//     name: p95
	//     value: 200
	//   targetRef:
	//     name: web
}
