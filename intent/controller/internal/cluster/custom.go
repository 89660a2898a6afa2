package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/untyped"
)

// staleScale is how long the last scale serves while the API server fails, as an informer's cache would.
const staleScale = 2 * time.Minute

var errNoPods = errors.New("owns no pod, Deployment, StatefulSet or ReplicaSet")

// customs holds what has been read of the targets of custom kinds. They are not watched: a pass reads
// the scale subresource, as the HorizontalPodAutoscaler does, so that one permission is enough.
type customs struct {
	// mu guards the map and its entries, and is never held during a request.
	mu sync.Mutex
	// byName is keyed by the workload's String.
	byName map[string]*custom
}

type custom struct {
	// reading is held during requests, and guards the next three fields. Whoever holds it may also read scale and between.
	reading       sync.Mutex
	resource      untyped.Resource
	readAt        time.Time
	askedTemplate bool

	// scale is nil unless it has been read lately. It has no generation of its
	// own, so it is given the count of reads, which also grows after each write.
	scale   *autoscalingv1.Scale
	reads   int64
	between links
	shape   workload.Shape
	// selector chooses among what it owns, or is nil.
	selector labels.Selector
}

func (c *customs) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *customs) ownerOf(uid types.UID) *metav1.OwnerReference {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, each := range c.byName {
		if link, ok := each.between[uid]; ok {
			return link.owner
		}
	}
	return nil
}

// excludes reports whether a workload's scale is known to count other pods than an object's, though it owns it.
func (c *customs) excludes(owner intent.Workload, object metav1.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.byName[owner.String()]
	_, isScale := object.(*autoscalingv1.Scale) // It does not show its pods' labels.
	return entry != nil && entry.selector != nil && !isScale && !entry.selector.Matches(labels.Set(podLabels(object)))
}

// Read is Workload for the start of a pass: it first brings a custom kind up to date. If it
// finds no workload, it returns the mode that says why.
func (c *Caches) Read(ctx context.Context, target intent.Workload, now time.Time) (w workload.Workload, problem *mode.Mode) {
	var err error
	found := true
	if target.Custom() {
		w, err = c.readCustom(ctx, target, now)
	} else {
		w, found = c.Workload(target)
	}
	switch {
	case err == nil && found:
		return w, nil
	case errors.Is(err, untyped.ErrNotScalable), errors.Is(err, errNoPods):
		return w, &mode.Mode{Reason: v1alpha1.ReasonTargetNotScalable, Message: err.Error()}
	case errors.Is(err, untyped.ErrNoKind):
		return w, &mode.Mode{Reason: v1alpha1.ReasonTargetNotFound, Message: err.Error()}
	case err == nil, apierrors.IsNotFound(err):
		return w, &mode.Mode{Reason: v1alpha1.ReasonTargetNotFound, Message: target.String() + " does not exist"}
	case apierrors.IsForbidden(err):
		return w, &mode.Mode{Reason: v1alpha1.ReasonForbidden, Message: err.Error()}
	}
	return w, &mode.Mode{Reason: v1alpha1.ReasonTargetUnreadable, Message: err.Error()}
}

func (c *Caches) readCustom(ctx context.Context, target intent.Workload, now time.Time) (workload.Workload, error) {
	entry := c.entryFor(target)
	entry.reading.Lock()
	defer entry.reading.Unlock()
	switch scale, err := entry.readScale(ctx, c, target); {
	case err == nil:
		c.customs.locked(func() {
			entry.reads++
			entry.scale, entry.readAt, scale.Generation = scale, now, entry.reads
		})
	case isPassing(err) && now.Sub(entry.readAt) < staleScale:
		klog.FromContext(ctx).Error(err, "Going by the workload's last scale")
	default:
		c.customs.locked(func() { entry.scale, entry.readAt = nil, time.Time{} })
		return workload.Workload{}, err
	}
	w, _ := c.assemble(entry, target)
	hidden := c.findLinks(ctx, entry, w)
	switch w, _ = c.assemble(entry, target); {
	case len(w.Template.Spec.Containers) > 0:
	case w.Replicas == 0:
		entry.readTemplate(ctx, c, target)
		w, _ = c.assemble(entry, target)
	case hidden != nil:
		return w, fmt.Errorf("cannot tell which pods %s owns: %w", target, hidden)
	default:
		return w, fmt.Errorf("%s %w, going by their ownerReferences", target, errNoPods)
	}
	return w, nil
}

// isPassing is false for an error that is the API server's considered answer.
func isPassing(err error) bool {
	return !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !errors.Is(err, untyped.ErrNoKind) && !errors.Is(err, untyped.ErrNotScalable)
}

func (c *Caches) entryFor(target intent.Workload) (entry *custom) {
	c.customs.locked(func() {
		if entry = c.customs.byName[target.String()]; entry != nil {
			return
		}
		// Entries grow in number only here, so this is when those of past intents go.
		maps.DeleteFunc(c.customs.byName, func(key string, _ *custom) bool {
			return len(indexed[*v1alpha1.Intent](c.intents, byWorkload, key)) == 0
		})
		entry = &custom{}
		c.customs.byName[target.String()] = entry
	})
	return entry
}

func (e *custom) readScale(ctx context.Context, c *Caches, target intent.Workload) (*autoscalingv1.Scale, error) {
	known := e.resource.GroupVersion().String() == target.APIVersion
	if !known {
		var err error
		if e.resource, err = untyped.FindScalable(ctx, c.client, target.APIVersion, string(target.Kind)); err != nil {
			return nil, err
		}
	}
	scale, err := e.resource.Scales(target.Namespace).GetScale(ctx, target.Name, metav1.GetOptions{})
	switch {
	case known && apierrors.IsNotFound(err):
		// The CRD or its subresource may be what has gone.
		e.resource = untyped.Resource{}
		return e.readScale(ctx, c, target)
	case err != nil:
		return nil, fmt.Errorf("read the scale of %s: %w", target, err)
	}
	return scale, nil
}

// readTemplate looks once for the shape of a workload that has shown no pod. Most kinds
// have it in spec.template. It is only a help, so the permission to read it is optional.
func (e *custom) readTemplate(ctx context.Context, c *Caches, target intent.Workload) {
	if e.askedTemplate {
		return
	}
	e.askedTemplate = true
	var object struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	if err := e.resource.Get(ctx, target.Namespace, target.Name, &object); err != nil {
		klog.FromContext(ctx).V(1).Info("The workload's shape is unknown until it has a pod", "because", err)
	} else if len(object.Spec.Template.Spec.Containers) > 0 {
		c.customs.locked(func() { e.shape.Assume(&object.Spec.Template) })
	}
}

// customWorkload finds a workload of a custom kind as of the last Read.
func (c *Caches) customWorkload(target intent.Workload) (workload.Workload, bool) {
	var entry *custom
	c.customs.locked(func() { entry = c.customs.byName[target.String()] })
	return c.assemble(entry, target)
}

func (c *Caches) assemble(entry *custom, target intent.Workload) (workload.Workload, bool) {
	c.customs.mu.Lock()
	defer c.customs.mu.Unlock()
	if entry == nil || entry.scale == nil {
		return workload.Workload{Workload: target}, false
	}
	var owned workload.Owned
	c.addOwned(&owned, target.Namespace, entry.scale.UID, entry.between, 0)
	w := workload.Custom(target, entry.scale, owned, &entry.shape)
	if entry.selector = nil; w.Selector != nil {
		_, entry.selector = workload.SelectorOf(entry.scale)
	}
	return w, true
}
