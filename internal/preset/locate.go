package preset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/kpi"
)

var routeResources = []struct {
	kind     RouteKind
	resource schema.GroupVersionResource
}{
	{HTTPRoute, schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}},
	{GRPCRoute, schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "grpcroutes"}},
	{IngressRoute, schema.GroupVersionResource{Group: "traefik.io", Version: "v1alpha1", Resource: "ingressroutes"}},
}

// fromCache lets the API server answer a list from its cache.
var fromCache = metav1.ListOptions{ResourceVersion: "0"}

// Locator reads Services and routes from the API server.
type Locator struct {
	Client kubernetes.Interface
	// Dynamic may be nil, and then no route is read.
	Dynamic dynamic.Interface
}

// Locate finds the Services that select pods with any of the labels, and the routes to them.
// Where it finds none, it assumes one with the workload's name, unless that is known to lead
// elsewhere. The Target is thus usable beside an error, which says what could not be listed.
func (l Locator) Locate(ctx context.Context, workload kpi.Workload, podLabels []labels.Set) (Target, error) {
	target := Target{Workload: workload}
	var services []corev1.Service
	list, err := l.Client.CoreV1().Services(workload.Namespace).List(ctx, fromCache)
	if err == nil {
		services = list.Items
	}
	target.addServices(services, podLabels)
	problems := []error{listError("services", err)}
	for _, each := range routeResources {
		routes, err := l.listRoutes(ctx, each.resource, workload.Namespace)
		target.addRoutes(each.kind, routes)
		problems = append(problems, listError(each.resource.GroupResource().String(), err))
	}
	return target, errors.Join(problems...)
}

func listError(resource string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("no permission to list %s", resource)
	}
	return fmt.Errorf("cannot list %s: %w", resource, err)
}

func (t *Target) addServices(services []corev1.Service, podLabels []labels.Set) {
	nameIsTaken := false
	for i := range services {
		service := &services[i]
		if len(service.Spec.Selector) == 0 {
			continue
		}
		nameIsTaken = nameIsTaken || service.Name == t.Name
		selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
		if !slices.ContainsFunc(podLabels, func(each labels.Set) bool { return selector.Matches(each) }) {
			continue
		}
		found := Service{Name: service.Name}
		for _, port := range service.Spec.Ports {
			if found.Ports = append(found.Ports, strconv.Itoa(int(port.Port))); port.Name != "" {
				found.Ports = append(found.Ports, port.Name)
			}
		}
		t.Services = append(t.Services, found)
	}
	if len(t.Services) == 0 && !nameIsTaken {
		t.Services = []Service{{Name: t.Name}}
	}
}

// route holds what is read of a Gateway API route, which has rules, or an IngressRoute, which has routes.
type route struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Rules  []rule `json:"rules"`
		Routes []rule `json:"routes"`
	} `json:"spec"`
}

type rule struct {
	Match       string    `json:"match"`
	BackendRefs []backend `json:"backendRefs"`
	Services    []backend `json:"services"`
}

type backend struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// listRoutes first asks whether the kind is installed, as RBAC would refuse a list even if it is not.
func (l Locator) listRoutes(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]route, error) {
	if l.Dynamic == nil {
		return nil, nil
	}
	served, err := l.Client.Discovery().ServerResourcesForGroupVersionWithContext(ctx, resource.GroupVersion().String())
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(served.APIResources, func(each metav1.APIResource) bool { return each.Name == resource.Resource }):
		return nil, nil
	}
	list, err := l.Dynamic.Resource(resource).Namespace(namespace).List(ctx, fromCache)
	if err != nil {
		return nil, err
	}
	routes := make([]route, len(list.Items))
	for i := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.Items[i].Object, &routes[i]); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

func (t *Target) addRoutes(kind RouteKind, routes []route) {
	for _, each := range routes {
		for i, rule := range slices.Concat(each.Spec.Rules, each.Spec.Routes) {
			if slices.ContainsFunc(slices.Concat(rule.BackendRefs, rule.Services), t.isBackend) {
				t.Routes = append(t.Routes, Route{Kind: kind, Name: each.Metadata.Name, Rule: i, Match: rule.Match})
			}
		}
	}
	if len(routes) > 0 || len(t.Services) == 0 {
		return
	}
	t.Routes = append(t.Routes, Route{Kind: kind, Name: t.Name, Rule: EveryRule})
	for _, service := range t.Services {
		if service.Name != t.Name {
			t.Routes = append(t.Routes, Route{Kind: kind, Name: service.Name, Rule: EveryRule})
		}
	}
}

func (t *Target) isBackend(b backend) bool {
	return cmp.Or(b.Kind, "Service") == "Service" && cmp.Or(b.Namespace, t.Namespace) == t.Namespace &&
		slices.ContainsFunc(t.Services, func(service Service) bool { return service.Name == b.Name })
}
