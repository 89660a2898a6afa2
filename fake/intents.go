package fake

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/gentype"
	k8stesting "k8s.io/client-go/testing"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// Profile returns a KPIProfile in the default namespace, which a [KPISource] answers by its name.
func Profile(name string, kind kpi.Type) *v1alpha1.KPIProfile {
	return &v1alpha1.KPIProfile{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       v1alpha1.KPIProfileSpec{Type: kind, Query: name},
	}
}

// Intent returns an Intent for the Deployment of the same name in the default namespace.
// It has an objective for each target, named after the profile that measures it.
func Intent(name string, targets map[string]float64) *v1alpha1.Intent {
	intent := &v1alpha1.Intent{ObjectMeta: appMeta(name), Spec: v1alpha1.IntentSpec{TargetRef: v1alpha1.TargetRef{Kind: "Deployment", Name: name}}}
	for _, profile := range slices.Sorted(maps.Keys(targets)) {
		intent.Spec.Objectives = append(intent.Spec.Objectives, v1alpha1.Objective{Name: profile, Value: targets[profile], MeasuredBy: profile})
	}
	return intent
}

// Intents returns a client for the cluster's Intents and KPIProfiles. Unlike a real
// server, it applies neither the defaults nor the validation of their CRDs.
func (c *Cluster) Intents() v1alpha1.Interface { return intentClient{&c.client.Fake} }

type intentClient struct{ fake *k8stesting.Fake }

func (c intentClient) Intents(namespace string) v1alpha1.Resource[*v1alpha1.Intent, *v1alpha1.IntentList] {
	type (
		item = v1alpha1.Intent
		list = v1alpha1.IntentList
	)
	return gentype.NewFakeClientWithList(c.fake, namespace,
		v1alpha1.SchemeGroupVersion.WithResource("intents"), v1alpha1.SchemeGroupVersion.WithKind("Intent"),
		blank[item], blank[list],
		func(to, from *list) { to.ListMeta = from.ListMeta },
		func(l *list) []*item { return gentype.ToPointerSlice(l.Items) },
		func(l *list, items []*item) { l.Items = gentype.FromPointerSlice(items) })
}

func (c intentClient) KPIProfiles(namespace string) v1alpha1.Resource[*v1alpha1.KPIProfile, *v1alpha1.KPIProfileList] {
	type (
		item = v1alpha1.KPIProfile
		list = v1alpha1.KPIProfileList
	)
	return gentype.NewFakeClientWithList(c.fake, namespace,
		v1alpha1.SchemeGroupVersion.WithResource("kpiprofiles"), v1alpha1.SchemeGroupVersion.WithKind("KPIProfile"),
		blank[item], blank[list],
		func(to, from *list) { to.ListMeta = from.ListMeta },
		func(l *list) []*item { return gentype.ToPointerSlice(l.Items) },
		func(l *list, items []*item) { l.Items = gentype.FromPointerSlice(items) })
}

func blank[T any]() *T { return new(T) }
