package apiserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/watch"
	k8stesting "k8s.io/client-go/testing"

	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// target is what a request addresses.
type target struct {
	table                        *store.Table
	namespace, name, subresource string
}

func (t target) find() (store.Object, error) {
	if obj := t.table.Get(t.namespace, t.name); obj != nil {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(t.table.Resource.GroupResource(), t.name)
}

// react answers a request. The reply may be a stored object.
func (s *Server) react(action k8stesting.Action) (runtime.Object, error) {
	request := requestOf(action)
	if request.Verb == "get" && request.Name == "" {
		return nil, nil // discovery, which the fake clientset answers itself
	}
	t := target{s.Table(action.GetResource()), request.Namespace, request.Name, request.Subresource}
	switch action := action.(type) {
	case k8stesting.GetActionImpl:
		return t.get()
	case k8stesting.ListActionImpl:
		return s.list(t, action)
	case k8stesting.CreateActionImpl:
		return s.post(t, action)
	case k8stesting.UpdateActionImpl:
		return s.update(t, action.Object.(store.Object), isDry(action.UpdateOptions.DryRun))
	case k8stesting.PatchActionImpl:
		return s.patch(t, action)
	case k8stesting.DeleteActionImpl:
		return nil, s.delete(t, action.DeleteOptions)
	case k8stesting.DeleteCollectionActionImpl:
		return nil, s.deleteCollection(t, action)
	}
	return nil, apierrors.NewMethodNotSupported(t.table.Resource.GroupResource(), request.Verb)
}

func isDry(dryRun []string) bool { return len(dryRun) > 0 }

func (t target) get() (store.Object, error) {
	obj, err := t.find()
	if err == nil && t.subresource == "scale" {
		return scaleOf(obj)
	}
	return obj, err
}

func (s *Server) post(t target, action k8stesting.CreateActionImpl) (runtime.Object, error) {
	if eviction, ok := action.Object.(*policyv1.Eviction); ok {
		return nil, s.evict(t, eviction)
	}
	if t.subresource != "" {
		return nil, apierrors.NewMethodNotSupported(t.table.Resource.GroupResource(), "create "+t.subresource)
	}
	return s.create(t, action.Object.(store.Object), isDry(action.CreateOptions.DryRun))
}

func (s *Server) list(t target, action k8stesting.ListActionImpl) (runtime.Object, error) {
	list, err := s.scheme.New(action.Kind.GroupVersion().WithKind(action.Kind.Kind + "List"))
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	matches := t.matcher(action.ListRestrictions.Labels, action.ListRestrictions.Fields)
	var items []runtime.Object
	for _, obj := range store.List[store.Object](t.table) {
		if matches(obj) {
			items = append(items, obj)
		}
	}
	list.(metav1.ListInterface).SetResourceVersion(s.Version())
	return list, meta.SetList(list, items)
}

func (s *Server) deleteCollection(t target, action k8stesting.DeleteCollectionActionImpl) error {
	matches := t.matcher(action.ListRestrictions.Labels, action.ListRestrictions.Fields)
	for _, obj := range store.List[store.Object](t.table) {
		if !matches(obj) {
			continue
		}
		if err := s.delete(target{t.table, obj.GetNamespace(), obj.GetName(), ""}, action.DeleteOptions); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) watch(action k8stesting.WatchAction) (watch.Interface, error) {
	t := target{table: s.Table(action.GetResource()), namespace: action.GetNamespace()}
	only := action.GetWatchRestrictions()
	return t.table.Watch(only.ResourceVersion, t.matcher(only.Labels, only.Fields))
}

func (t target) matcher(byLabel labels.Selector, byField fields.Selector) func(store.Object) bool {
	return func(obj store.Object) bool {
		return (t.namespace == "" || obj.GetNamespace() == t.namespace) &&
			byLabel.Matches(labels.Set(obj.GetLabels())) &&
			(byField.Empty() || byField.Matches(fieldsOf(obj)))
	}
}

func fieldsOf(obj store.Object) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	switch obj := obj.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["status.phase"] = obj.Spec.NodeName, string(obj.Status.Phase)
	case *corev1.Event:
		set["involvedObject.kind"], set["involvedObject.name"] = obj.InvolvedObject.Kind, obj.InvolvedObject.Name
		set["reason"], set["type"] = obj.Reason, obj.Type
	}
	return set
}

func (s *Server) patch(t target, action k8stesting.PatchActionImpl) (runtime.Object, error) {
	old, err := t.get()
	if err != nil {
		return nil, err
	}
	// Without field management, an apply is as good as a strategic merge.
	kind := action.PatchType
	if kind == types.ApplyPatchType {
		kind = types.StrategicMergePatchType
	}
	patched, err := applyPatch(old, kind, action.Patch)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	patched.SetResourceVersion(cmp.Or(patched.GetResourceVersion(), old.GetResourceVersion()))
	return s.update(t, patched, isDry(action.PatchOptions.DryRun))
}

func applyPatch(old store.Object, kind types.PatchType, patch []byte) (store.Object, error) {
	document, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	switch kind {
	case types.MergePatchType:
		document, err = jsonpatch.MergePatch(document, patch)
	case types.StrategicMergePatchType:
		document, err = strategicpatch.StrategicMergePatch(document, patch, old)
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err == nil {
			document, err = operations.Apply(document)
		}
	default:
		err = fmt.Errorf("unsupported patch type %q", kind)
	}
	if err != nil {
		return nil, err
	}
	patched := reflect.New(reflect.TypeOf(old).Elem()).Interface().(store.Object)
	return patched, json.Unmarshal(document, patched)
}
