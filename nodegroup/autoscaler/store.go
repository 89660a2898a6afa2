package autoscaler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// store keeps documents in ConfigMaps. Only the leader writes them, so a write needs no read first.
type store struct {
	client    kubernetes.Interface
	namespace string
	// readOnly makes every write succeed and do nothing.
	readOnly bool
}

type document struct {
	name, key, data     string
	labels, annotations map[string]string
	// fresh is a hint that the ConfigMap does not exist yet.
	fresh bool
}

func (a *Autoscaler) store() store { return store{a.client, a.options.Namespace, a.options.DryRun} }

func (s store) read(ctx context.Context, name, key string) (data string, found bool, err error) {
	object, err := s.client.CoreV1().ConfigMaps(s.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("reading ConfigMap %s/%s: %w", s.namespace, name, err)
	}
	return object.Data[key], true, nil
}

func (s store) list(ctx context.Context, label string) ([]corev1.ConfigMap, error) {
	list, err := s.client.CoreV1().ConfigMaps(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, fmt.Errorf("listing ConfigMaps labelled %s in %s: %w", label, s.namespace, err)
	}
	return list.Items, nil
}

func (s store) write(ctx context.Context, doc document) error {
	if s.readOnly {
		return nil
	}
	configMaps := s.client.CoreV1().ConfigMaps(s.namespace)
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: doc.name, Labels: doc.labels, Annotations: doc.annotations},
		Data:       map[string]string{doc.key: doc.data},
	}
	var err error
	if doc.fresh {
		_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	}
	if !doc.fresh || apierrors.IsAlreadyExists(err) {
		if _, err = configMaps.Update(ctx, object, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", s.namespace, doc.name, err)
	}
	return nil
}

func (s store) delete(ctx context.Context, name string) error {
	if s.readOnly {
		return nil
	}
	if err := s.client.CoreV1().ConfigMaps(s.namespace).Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting ConfigMap %s/%s: %w", s.namespace, name, err)
	}
	return nil
}
