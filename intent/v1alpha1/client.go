package v1alpha1

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Interface is a client for both kinds. An empty namespace lists and watches all.
//
// +kubebuilder:object:generate=false
type Interface interface {
	Intents(namespace string) Resource[*Intent, *IntentList]
	KPIProfiles(namespace string) Resource[*KPIProfile, *KPIProfileList]
}

// Resource is a client for one kind T, with lists L. Its methods are those of client-go's typed clients.
//
// +kubebuilder:object:generate=false
type Resource[T, L runtime.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	UpdateStatus(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// NewForConfig returns a client for the cluster that config describes.
func NewForConfig(config *rest.Config) (Interface, error) {
	scheme := runtime.NewScheme()
	if err := AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion = &SchemeGroupVersion
	config.APIPath = "/apis"
	// Custom resources are not served as protobuf, whatever the caller prefers for the built-in kinds.
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	restClient, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("create the client for %s: %w", SchemeGroupVersion, err)
	}
	return &client{rest: restClient, parameters: runtime.NewParameterCodec(scheme)}, nil
}

type client struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

func (c *client) Intents(namespace string) Resource[*Intent, *IntentList] {
	return gentype.NewClientWithList("intents", c.rest, c.parameters, namespace, empty[Intent], empty[IntentList])
}

func (c *client) KPIProfiles(namespace string) Resource[*KPIProfile, *KPIProfileList] {
	return gentype.NewClientWithList("kpiprofiles", c.rest, c.parameters, namespace, empty[KPIProfile], empty[KPIProfileList])
}

func empty[T any]() *T { return new(T) }
