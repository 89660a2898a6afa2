// Package untyped reaches the parts of the Kubernetes API for which a clientset has no typed
// client. It borrows the clientset's own connection, so a program needs no further client.
package untyped

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// Resource is a namespaced resource, such as the rollouts of argoproj.io/v1alpha1.
type Resource struct {
	Client kubernetes.Interface
	schema.GroupVersionResource
}

// Get decodes an object into the value that into points to.
func (r Resource) Get(ctx context.Context, namespace, name string, into any) error {
	return r.withRule(r.call(ctx, http.MethodGet, nil, into, "namespaces", namespace, r.Resource, name), "", "get")
}

// List decodes the list of a namespace's objects into the value that into points to.
func (r Resource) List(ctx context.Context, namespace string, into any) error {
	return r.withRule(r.call(ctx, http.MethodGet, nil, into, "namespaces", namespace, r.Resource), "", "list")
}

// withRule adds to a refusal the RBAC rule that would allow the request.
func (r Resource) withRule(err error, subresource, verbs string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	return fmt.Errorf("%w; the controller's role needs the rule {apiGroups: [%q], resources: [%s%s], verbs: [%s]}", err, r.Group, r.Resource, subresource, verbs)
}

// request is what a call sends beside its path.
type request struct {
	body         []byte
	fieldManager string
}

func (r Resource) call(ctx context.Context, method string, send *request, into any, path ...string) error {
	client := r.Client.Discovery().RESTClient()
	if client == nil {
		return errors.New("the Kubernetes client reaches only the built-in kinds")
	}
	root := "/apis/" + r.Group
	if r.Group == "" {
		root = "/api"
	}
	// Custom resources are not served as protobuf, whatever the program prefers for the built-in kinds.
	call := client.Verb(method).AbsPath(append([]string{root, r.Version}, path...)...).SetHeader("Accept", runtime.ContentTypeJSON)
	if send != nil {
		call = call.SetHeader("Content-Type", runtime.ContentTypeJSON).Param("fieldManager", send.fieldManager).Body(send.body)
	}
	result := call.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	reply, _ := result.Raw() // Its error is the one above.
	if err := json.Unmarshal(reply, into); err != nil {
		return fmt.Errorf("the reply from %s is malformed: %w", r.GroupVersion(), err)
	}
	return nil
}
