package apiserver

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	k8stesting "k8s.io/client-go/testing"

	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
)

// Extensions serve what a clientset has no typed client for: custom kinds and the metrics API.
// RoundTrip is called outside Do, and all else inside it.
type Extensions struct {
	// PodMetrics returns the metrics API's list for the running pods. It is nil while there is no such API.
	PodMetrics func([]*corev1.Pod) metricsapi.List

	api    *Server
	routes *http.ServeMux
	// kinds has the kind of each custom resource. An object of one is stored as its scale.
	kinds map[schema.GroupVersionResource]string
	// scaled has, by a custom object's UID, the workload to which its replicas are passed on.
	scaled map[types.UID]target
}

// NewExtensions returns a server's extensions, of which there are none yet.
func NewExtensions(api *Server) *Extensions {
	e := &Extensions{api: api, routes: http.NewServeMux(), kinds: map[schema.GroupVersionResource]string{}, scaled: map[types.UID]target{}}
	const object = "/apis/{group}/{version}/namespaces/{namespace}/{resource}/{name}"
	e.route("/", func(*http.Request) (any, error) { return nil, errNotServed })
	e.route("GET /apis/{group}/{version}", e.discover)
	e.route("GET /apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", e.listPodMetrics)
	e.route("GET "+object, func(r *http.Request) (any, error) { return e.get(r, "") })
	e.route("GET "+object+"/scale", func(r *http.Request) (any, error) { return e.get(r, "scale") })
	e.route("PUT "+object+"/scale", e.updateScale)
	return e
}

var errNotServed = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

// RoundTrip answers a request in memory.
func (e *Extensions) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	e.routes.ServeHTTP(reply, request)
	return reply.Result(), nil
}

func (e *Extensions) route(pattern string, serve func(*http.Request) (any, error)) {
	e.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		reply, err := serve(r)
		if err != nil {
			failure := apierrors.NewInternalError(err)
			errors.As(err, &failure)
			status := failure.Status()
			status.APIVersion, status.Kind = "v1", "Status"
			w.WriteHeader(int(status.Code))
			reply = status
		}
		_ = json.NewEncoder(w).Encode(reply) // API types always marshal, and a recorder takes any write.
	})
}

// AddCustom installs a kind if need be, and stores an object of it in place of any of its name.
func (e *Extensions) AddCustom(kind schema.GroupVersionKind, scale *autoscalingv1.Scale) {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	e.kinds[resource] = kind.Kind
	e.api.Replace(e.api.Table(resource), scale)
}

// Custom returns the scale of a custom object, or nil.
func (e *Extensions) Custom(kind schema.GroupVersionKind, namespace, name string) *autoscalingv1.Scale {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return store.Get[*autoscalingv1.Scale](e.api.Table(resource), namespace, name)
}

// PassReplicas has each write to an owner's scale reach a workload. Any other object is ignored.
func (e *Extensions) PassReplicas(owner types.UID, table *store.Table, workload store.Object) {
	if _, err := scaleOf(workload); err == nil {
		e.scaled[owner] = target{table, workload.GetNamespace(), workload.GetName(), "scale"}
	}
}

func (e *Extensions) discover(r *http.Request) (any, error) {
	version := resourceOf(r).GroupVersion()
	list := metav1.APIResourceList{GroupVersion: version.String()}
	e.api.Do(func() {
		for resource := range e.kinds {
			if resource.GroupVersion() == version {
				list.APIResources = append(list.APIResources,
					metav1.APIResource{Name: resource.Resource, Kind: e.kinds[resource], Namespaced: true},
					metav1.APIResource{Name: resource.Resource + "/scale", Kind: "Scale", Namespaced: true})
			}
		}
	})
	if len(list.APIResources) == 0 {
		return nil, errNotServed
	}
	return list, nil
}

func resourceOf(r *http.Request) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.PathValue("group"), Version: r.PathValue("version"), Resource: r.PathValue("resource")}
}

// serve runs a request between its hooks.
func (e *Extensions) serve(action k8stesting.Action, react func() error) (err error) {
	if err := e.api.runHooks(Before, action); err != nil {
		return err
	}
	if e.api.Do(func() { err = react() }); err != nil {
		return err
	}
	return e.api.runHooks(After, action)
}

func (e *Extensions) find(r *http.Request) (target, store.Object, error) {
	if e.kinds[resourceOf(r)] == "" {
		return target{}, nil, errNotServed
	}
	t := target{table: e.api.Table(resourceOf(r)), namespace: r.PathValue("namespace"), name: r.PathValue("name")}
	found, err := t.find()
	return t, found, err
}

func (e *Extensions) get(r *http.Request, subresource string) (reply any, err error) {
	err = e.serve(k8stesting.NewGetSubresourceAction(resourceOf(r), r.PathValue("namespace"), subresource, r.PathValue("name")), func() error {
		_, found, err := e.find(r)
		if reply = found; err == nil && subresource == "scale" {
			// A real scale has no more of its object's metadata than identifies it.
			scale := *found.(*autoscalingv1.Scale)
			scale.OwnerReferences, scale.Generation = nil, 0
			reply = scale
		}
		return err
	})
	return reply, err
}

func (e *Extensions) updateScale(r *http.Request) (any, error) {
	sent := &autoscalingv1.Scale{}
	if err := json.NewDecoder(r.Body).Decode(sent); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return sent, e.serve(k8stesting.NewUpdateSubresourceAction(resourceOf(r), "scale", r.PathValue("namespace"), sent), func() error {
		t, old, err := e.find(r)
		if err == nil {
			err = t.checkPreconditions(old, sent.UID, sent.ResourceVersion)
		}
		if err != nil {
			return err
		}
		next := old.(*autoscalingv1.Scale).DeepCopy()
		next.Spec = sent.Spec
		t.table.Put(next)
		sent.ResourceVersion = next.ResourceVersion
		if workload, ok := e.scaled[old.GetUID()]; ok {
			_, err = e.api.update(workload, &autoscalingv1.Scale{Spec: sent.Spec}, false)
		}
		return err
	})
}

func (e *Extensions) listPodMetrics(r *http.Request) (any, error) {
	var list func([]*corev1.Pod) metricsapi.List
	var pods []*corev1.Pod
	namespace, version := r.PathValue("namespace"), schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}
	err := e.serve(k8stesting.NewListAction(version.WithResource("pods"), version.WithKind("PodMetrics"), namespace, metav1.ListOptions{}), func() error {
		if list = e.PodMetrics; list == nil {
			return errNotServed
		}
		pods = slices.DeleteFunc(store.List[*corev1.Pod](e.api.Pods), func(pod *corev1.Pod) bool {
			return pod.Namespace != namespace || pod.Status.Phase != corev1.PodRunning
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list(pods), nil
}
