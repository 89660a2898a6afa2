package controller

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
)

// What a planner has learned of an intent is kept in a ConfigMap with this label,
// whose value is the version of the ConfigMap's layout, and these keys.
const (
	memoryLabel   = "trimtab.dev/planner-memory"
	memoryVersion = 1

	keyIntent   = "intent"
	keyWorkload = "workload"
	keyMemory   = "memory"
)

const (
	saveInterval = 5 * time.Minute
	// maxMemory leaves room for the rest under a ConfigMap's limit of 1 MiB.
	maxMemory = 1000 << 10
)

type memoryStore struct {
	planner    planner.Memory
	configMaps corev1client.ConfigMapInterface

	once sync.Once
	// listed maps the intents that were there at start-up to their ConfigMaps, or
	// to nil. Each is taken once, and saves a request for each intent.
	listed sync.Map
}

// memoryRecord is what is known of one intent's ConfigMap.
type memoryRecord struct {
	restored bool
	// readOnly is true if the ConfigMap is from a later release, or may not be read.
	readOnly bool
	// version is the ConfigMap's resource version, or "" if there is none.
	version  string
	digest   string
	nextSave time.Time
}

func memoryName(name types.NamespacedName) string {
	return "trimtab-intent-" + digest([]byte(name.String()))
}

func newerLayout(stored *corev1.ConfigMap) bool {
	version, err := strconv.Atoi(stored.Labels[memoryLabel])
	return err != nil || version > memoryVersion
}

// loadMemories runs once. It reads all the ConfigMaps, and so finds the intents
// that were deleted while no controller ran.
func (c *Controller) loadMemories(ctx context.Context, served []types.NamespacedName) {
	store := c.memory
	if store == nil {
		return
	}
	store.once.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, stageTime)
		defer cancel()
		found, err := store.configMaps.List(ctx, metav1.ListOptions{LabelSelector: memoryLabel})
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot list what the planner has learned; reading it for each intent instead")
			return
		}
		byName := make(map[string]*corev1.ConfigMap, len(found.Items))
		for i := range found.Items {
			byName[found.Items[i].Name] = found.Items[i].DeepCopy()
			c.adoptIfOrphaned(&found.Items[i])
		}
		for _, name := range served {
			store.listed.Store(name, byName[memoryName(name)])
		}
	})
}

// adoptIfOrphaned tracks the deleted intent of a ConfigMap, so that the sweep cleans up after it like any other.
func (c *Controller) adoptIfOrphaned(stored *corev1.ConfigMap) {
	owner := qualify(stored.Data[keyIntent], "")
	_, exists := get[*v1alpha1.Intent](c.caches.intents, owner)
	if exists || c.options.DryRun || newerLayout(stored) || stored.Name != memoryName(owner) || !c.watches(owner.Namespace) {
		return
	}
	kind, name, _ := strings.Cut(stored.Data[keyWorkload], " ")
	gone := &v1alpha1.Intent{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name},
		Spec:       v1alpha1.IntentSpec{TargetRef: v1alpha1.TargetRef{Kind: kind, Name: name}},
	}
	c.track(gone).inherit()
}

// read returns an intent's ConfigMap, or nil if it has none.
func (s *memoryStore) read(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	if listed, ok := s.listed.LoadAndDelete(name); ok {
		return listed.(*corev1.ConfigMap), nil
	}
	stored, err := s.configMaps.Get(ctx, memoryName(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return stored, err
}

// restore hands the planner its memory before its first plan. An error means that
// planning must wait: a cold start would soon overwrite what could not be read.
func (c *Controller) restore(ctx context.Context, t *tracked, subject intent.Subject, now time.Time) error {
	if c.memory == nil || t.memory.restored {
		return nil
	}
	stored, err := c.memory.read(ctx, t.name)
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot read what the planner has learned: %w", err)
	}
	// Intents that start together save at different times.
	spread := time.Duration(crc32.ChecksumIEEE([]byte(t.name.String()))) * time.Millisecond % saveInterval
	t.memory = memoryRecord{restored: true, readOnly: err != nil, nextSave: now.Add(saveInterval - spread)}
	if err == nil && stored != nil {
		t.memory.version = stored.ResourceVersion
		err = c.unpack(ctx, t, subject, stored)
		t.memory.readOnly = errors.Is(err, planner.ErrNewerVersion)
	}
	if err != nil {
		c.warn(ctx, t, eventMemory, fmt.Sprintf("the planner starts cold: ConfigMap %s/%s: %v", c.options.Namespace, memoryName(t.name), err))
	}
	return nil
}

func (c *Controller) unpack(ctx context.Context, t *tracked, subject intent.Subject, stored *corev1.ConfigMap) error {
	if newerLayout(stored) {
		return planner.ErrNewerVersion
	}
	if stored.Data[keyWorkload] != subject.Workload.String() {
		return nil
	}
	data := []byte(stored.Data[keyMemory])
	t.memory.digest = digest(data)
	return c.guard(ctx, "the planner", func() error { return c.memory.planner.Restore(subject, data) })
}

func (c *Controller) saveIfDue(ctx context.Context, t *tracked, now time.Time) {
	if !t.memory.restored || now.Before(t.memory.nextSave) {
		return
	}
	t.memory.nextSave = now.Add(saveInterval)
	err := c.save(ctx, t)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		// A reply was lost, the last leader saved late, or someone deleted the ConfigMap.
		if err = c.rereadMemory(ctx, t); err == nil {
			err = c.save(ctx, t)
		}
	}
	if err != nil && ctx.Err() == nil {
		c.warn(ctx, t, eventMemory, "cannot save what the planner has learned: "+err.Error())
	}
}

func (c *Controller) rereadMemory(ctx context.Context, t *tracked) error {
	stored, err := c.memory.read(ctx, t.name)
	if err != nil {
		return err
	}
	t.memory.version = ""
	if stored != nil {
		t.memory.version, t.memory.readOnly = stored.ResourceVersion, newerLayout(stored)
	}
	return nil
}

// save stores the planner's memory if it has changed. It never overwrites a version that it has not seen.
func (c *Controller) save(ctx context.Context, t *tracked) error {
	if !t.memory.restored || t.memory.readOnly || t.target.known == nil || c.options.DryRun {
		return nil
	}
	var data []byte
	err := c.guard(ctx, "the planner", func() (err error) {
		data, err = c.memory.planner.Save(*t.target.known)
		return err
	})
	sum := digest(data)
	switch {
	case err != nil || len(data) == 0 || sum == t.memory.digest:
		return err
	case len(data) > maxMemory:
		return fmt.Errorf("it takes %d bytes, and the limit is %d", len(data), maxMemory)
	case !utf8.Valid(data):
		return errors.New("it is not text")
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.options.Namespace, Name: memoryName(t.name), ResourceVersion: t.memory.version,
			Labels: map[string]string{memoryLabel: strconv.Itoa(memoryVersion)},
		},
		Data: map[string]string{keyIntent: t.name.String(), keyWorkload: t.target.workload.String(), keyMemory: string(data)},
	}
	if t.memory.version == "" {
		stored, err = c.memory.configMaps.Create(ctx, stored, metav1.CreateOptions{FieldManager: component})
	} else {
		stored, err = c.memory.configMaps.Update(ctx, stored, metav1.UpdateOptions{FieldManager: component})
	}
	if err == nil {
		t.memory.version, t.memory.digest = stored.ResourceVersion, sum
	}
	return err
}

// saveAll skips an intent whose pass is stuck, since the planner may be in the middle of it.
func (c *Controller) saveAll(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(c.options.Workers)
	for _, t := range c.allTracked() {
		group.Go(func() error {
			if !t.mu.TryLock() {
				return fmt.Errorf("the pass for %s has not ended", t.name)
			}
			defer t.mu.Unlock()
			if err := c.save(ctx, t); err != nil {
				return fmt.Errorf("save what the planner learned of %s: %w", t.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Controller) deleteMemory(ctx context.Context, t *tracked) error {
	if c.memory == nil || t.memory.readOnly || c.options.DryRun {
		return nil
	}
	c.memory.listed.Delete(t.name)
	if err := c.memory.configMaps.Delete(ctx, memoryName(t.name), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// forgetLearning has the planner drop what it knows of the intent's present target.
func (c *Controller) forgetLearning(ctx context.Context, t *tracked) {
	if forgetter, ok := c.planner.(planner.Forgetter); ok && t.target != nil && t.target.known != nil {
		c.notify(ctx, "the planner", func() { forgetter.Forget(*t.target.known) })
		t.target.known = nil
	}
	t.memory.restored = false
}
