package untyped

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

var (
	// ErrNoKind means that the cluster does not serve a kind.
	ErrNoKind = errors.New("the cluster does not serve the kind")
	// ErrNotScalable means that a kind is served, but is no workload.
	ErrNotScalable = errors.New("cannot be scaled")
)

// Find asks the API server which resource holds a kind's objects.
func Find(ctx context.Context, client kubernetes.Interface, apiVersion, kind string) (Resource, error) {
	found, _, err := find(ctx, client, apiVersion, kind)
	return found, err
}

// FindScalable is like Find, for a kind that must have a scale subresource.
func FindScalable(ctx context.Context, client kubernetes.Interface, apiVersion, kind string) (Resource, error) {
	found, served, err := find(ctx, client, apiVersion, kind)
	if err != nil {
		return Resource{}, err
	}
	i := slices.IndexFunc(served, func(each metav1.APIResource) bool { return each.Name == found.Resource+"/scale" })
	switch {
	case i < 0:
		return Resource{}, fmt.Errorf("the kind %s of %s %w: it has no scale subresource", kind, apiVersion, ErrNotScalable)
	case !served[i].Namespaced:
		return Resource{}, fmt.Errorf("the kind %s of %s %w: it is not namespaced", kind, apiVersion, ErrNotScalable)
	}
	return found, nil
}

func find(ctx context.Context, client kubernetes.Interface, apiVersion, kind string) (Resource, []metav1.APIResource, error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return Resource{}, nil, err
	}
	var served metav1.APIResourceList
	if err := (Resource{client, version.WithResource("")}).call(ctx, http.MethodGet, nil, &served); err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, nil, fmt.Errorf("discover the kinds of %s: %w", apiVersion, err)
	}
	hint := "check the apiVersion, and that its CRD is installed"
	for _, each := range served.APIResources {
		switch {
		case strings.Contains(each.Name, "/"):
		case each.Kind == kind:
			return Resource{client, version.WithResource(each.Name)}, served.APIResources, nil
		case strings.EqualFold(each.Kind, kind), strings.EqualFold(each.Name, kind):
			hint = "it is spelled " + each.Kind
		}
	}
	return Resource{}, nil, fmt.Errorf("%w %s in %s: %s", ErrNoKind, kind, apiVersion, hint)
}
