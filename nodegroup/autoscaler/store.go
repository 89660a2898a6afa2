package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// errChanged means that a ConfigMap holds data which this process has neither read nor written.
var errChanged = errors.New("another writer has changed it, so it is read again before anything more is decided")

// store keeps documents in ConfigMaps. Each write carries the resource version that was last
// seen, and the fence is checked after that was seen. So even a write that arrives late cannot
// replace what a later leader has stored.
type store struct {
	client    kubernetes.Interface
	namespace string
	// readOnly makes every write succeed and do nothing.
	readOnly bool
	// revisions maps each ConfigMap's name to its revision.
	revisions *sync.Map
}

// revision is what is known of a ConfigMap. The zero value stands for one that does not exist.
type revision struct {
	resourceVersion string
	// data is kept only for documents that are not overwritten.
	data string
	// unconfirmed is the data of a write that failed, and may have taken effect.
	unconfirmed *string
}

type document struct {
	name, key, data     string
	labels, annotations map[string]string
	// overwrite is true if the data does not build on what is stored, and so replaces another writer's.
	overwrite bool
}

func (a *Autoscaler) store() store {
	return store{a.client, a.options.Namespace, a.options.DryRun, &a.revisions}
}

func (s store) read(ctx context.Context, name, key string) (data string, found bool, err error) {
	stored, err := s.get(ctx, name, key)
	if err == nil {
		s.revisions.Store(name, stored)
	}
	return stored.data, stored.resourceVersion != "", err
}

func (s store) get(ctx context.Context, name, key string) (revision, error) {
	object, err := s.client.CoreV1().ConfigMaps(s.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return revision{}, nil
	}
	if err != nil {
		return revision{}, fmt.Errorf("reading ConfigMap %s/%s: %w", s.namespace, name, err)
	}
	return revision{resourceVersion: object.ResourceVersion, data: object.Data[key]}, nil
}

func (s store) list(ctx context.Context, label string) ([]corev1.ConfigMap, error) {
	list, err := s.client.CoreV1().ConfigMaps(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, fmt.Errorf("listing ConfigMaps labelled %s in %s: %w", label, s.namespace, err)
	}
	for i := range list.Items {
		s.revisions.Store(list.Items[i].Name, revision{resourceVersion: list.Items[i].ResourceVersion})
	}
	return list.Items, nil
}

func (s store) write(ctx context.Context, doc document) error {
	configMaps := s.client.CoreV1().ConfigMaps(s.namespace)
	err := s.change(ctx, doc, func(resourceVersion string) (err error) {
		object := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: doc.name, Labels: doc.labels, Annotations: doc.annotations, ResourceVersion: resourceVersion},
			Data:       map[string]string{doc.key: doc.data},
		}
		if resourceVersion == "" {
			object, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
		} else {
			object, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
		written := revision{resourceVersion: object.ResourceVersion}
		if !doc.overwrite {
			written.data = doc.data
		}
		s.revisions.Store(doc.name, written)
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", s.namespace, doc.name, err)
	}
	return nil
}

func (s store) delete(ctx context.Context, doc document) error {
	err := s.change(ctx, doc, func(resourceVersion string) (err error) {
		if resourceVersion != "" {
			options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &resourceVersion}}
			err = s.client.CoreV1().ConfigMaps(s.namespace).Delete(ctx, doc.name, options)
		}
		if err == nil {
			s.revisions.Delete(doc.name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("deleting ConfigMap %s/%s: %w", s.namespace, doc.name, err)
	}
	return nil
}

// change calls send with the ConfigMap's resource version, which is empty if it does not exist.
// If that version is out of date, or an earlier failure left it in doubt, it reads the ConfigMap first.
func (s store) change(ctx context.Context, doc document, send func(resourceVersion string) error) error {
	if s.readOnly {
		return nil
	}
	try := func(from revision) error {
		if err := fence.Check(ctx); err != nil {
			return err
		}
		from.unconfirmed = &doc.data
		s.revisions.Store(doc.name, from)
		return send(from.resourceVersion)
	}
	loaded, _ := s.revisions.Load(doc.name)
	known, _ := loaded.(revision)
	if known.unconfirmed == nil {
		if err := try(known); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	stored, err := s.get(ctx, doc.name, doc.key)
	if err != nil {
		return err
	}
	ours := stored.data == known.data || known.unconfirmed != nil && stored.data == *known.unconfirmed
	if stored.resourceVersion != "" && !ours && !doc.overwrite {
		return errChanged
	}
	return try(stored)
}
