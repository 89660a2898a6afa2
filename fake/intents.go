package fake

import (
	"k8s.io/client-go/gentype"
	k8stesting "k8s.io/client-go/testing"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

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
