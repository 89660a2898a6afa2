// Package memorystore keeps what the planner has learned of each intent in a ConfigMap, so
// that a restart or a new leader does not start cold.
package memorystore

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/planner"
)

// What a planner has learned of an intent is kept in a ConfigMap with this label,
// whose value is the version of the ConfigMap's layout, and these keys.
const (
	label         = "trimtab.dev/planner-memory"
	layoutVersion = 1

	keyIntent   = "intent"
	keyWorkload = "workload"
	// keyMemory is the default planner's. Another's has a dot and its name after it.
	keyMemory = "memory"
)

const (
	saveInterval = 5 * time.Minute
	// maxBytes leaves room for the rest under a ConfigMap's limit of 1 MiB.
	maxBytes = 1000 << 10
)

const thePlanner = "the planner"

// Store keeps each intent's planner.Memory in a ConfigMap. It is safe for concurrent use by different intents.
type Store struct {
	// Enabled is false if no planner learns anything. The store then does nothing.
	Enabled    bool
	ConfigMaps corev1client.ConfigMapInterface
	// Namespace is that of ConfigMaps.
	Namespace    string
	FieldManager string
	DryRun       bool
	Guard        plugin.Guard

	// preloaded maps the intents that were there at start-up to their ConfigMaps, or to nil.
	// Each entry is used once.
	preloaded sync.Map
}

// Entry is what is known of one intent's ConfigMap. The zero Entry has not been restored.
type Entry struct {
	restored bool
	// remembered is true if the planner took a stored memory.
	remembered bool
	// planner is the one that was restored, and others is what the ConfigMap holds for the rest.
	planner *plugin.Planner
	others  map[string]string
	// readOnly is true if the ConfigMap is from a later release, or may not be read.
	readOnly bool
	// resourceVersion is "" if there is no ConfigMap.
	resourceVersion string
	digest          string
	nextSave        time.Time
}

// Forgotten notes that the planner has dropped what it knew, so that nothing is saved before the next Restore.
func (e *Entry) Forgotten() { e.restored = false }

// Remembered reports whether the planner was restored from a stored memory, and so did not start cold.
func (e *Entry) Remembered() bool { return e.restored && e.remembered }

// Due reports whether it is time for SaveLatest.
func (e *Entry) Due(now time.Time) bool { return e.restored && !now.Before(e.nextSave) }

func configMapName(name types.NamespacedName) string {
	return "trimtab-intent-" + names.Digest([]byte(name.String()))
}

func (e *Entry) key() string { return strings.TrimSuffix(keyMemory+"."+e.planner.Name, ".") }

// see notes a version of the ConfigMap, so that the next write follows it and keeps the other planners' memories of the workload.
func (e *Entry) see(stored *corev1.ConfigMap, workload intent.Workload) {
	e.resourceVersion, e.others = stored.ResourceVersion, map[string]string{}
	for key, data := range stored.Data {
		if key != e.key() && stored.Data[keyWorkload] == workload.String() {
			e.others[key] = data
		}
	}
}

func isNewerLayout(stored *corev1.ConfigMap) bool {
	version, err := strconv.Atoi(stored.Labels[label])
	return err != nil || version > layoutVersion
}

// Preload reads all the ConfigMaps in one request, which saves one for each of the served
// intents. It returns the name and target of every intent that has one, deleted or not.
func (s *Store) Preload(ctx context.Context, served []types.NamespacedName) (owners []*v1alpha1.Intent, err error) {
	if !s.Enabled {
		return nil, nil
	}
	found, err := s.ConfigMaps.List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, err
	}
	byName := make(map[string]*corev1.ConfigMap, len(found.Items))
	for i := range found.Items {
		stored := found.Items[i].DeepCopy()
		byName[stored.Name] = stored
		if owner := names.Parse(stored.Data[keyIntent], ""); !isNewerLayout(stored) && stored.Name == configMapName(owner) {
			kind, name, _ := strings.Cut(stored.Data[keyWorkload], " ")
			owners = append(owners, &v1alpha1.Intent{
				ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name},
				Spec:       v1alpha1.IntentSpec{TargetRef: v1alpha1.TargetRef{Kind: kind, Name: name}},
			})
		}
	}
	for _, name := range served {
		s.preloaded.Store(name, byName[configMapName(name)])
	}
	return owners, nil
}

// read returns an intent's ConfigMap, or nil if it has none.
func (s *Store) read(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	if preloaded, ok := s.preloaded.LoadAndDelete(name); ok {
		return preloaded.(*corev1.ConfigMap), nil
	}
	stored, err := s.ConfigMaps.Get(ctx, configMapName(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return stored, err
}

// Restore hands the planner its memory, once. A warning says why it starts cold instead. An
// error means that planning must wait, since a cold start would soon overwrite what could not be read.
func (s *Store) Restore(ctx context.Context, entry *Entry, chosen *plugin.Planner, subject intent.Subject, now time.Time) (warning string, err error) {
	if chosen.Memory == nil || entry.restored {
		return "", nil
	}
	stored, cause := s.read(ctx, subject.Intent)
	if cause != nil && !apierrors.IsForbidden(cause) {
		return "", fmt.Errorf("cannot read what the planner has learned: %w", cause)
	}
	// Intents that start together save at different times.
	spread := time.Duration(crc32.ChecksumIEEE([]byte(subject.Intent.String()))) * time.Millisecond % saveInterval
	*entry = Entry{restored: true, planner: chosen, readOnly: cause != nil, nextSave: now.Add(saveInterval - spread)}
	if cause == nil && stored != nil {
		entry.see(stored, subject.Workload)
		cause = s.unpack(ctx, entry, subject, stored)
		entry.readOnly, entry.remembered = errors.Is(cause, planner.ErrNewerVersion), cause == nil && entry.digest != ""
	}
	if cause != nil {
		warning = fmt.Sprintf("the planner starts cold: ConfigMap %s/%s: %v", s.Namespace, configMapName(subject.Intent), cause)
	}
	return warning, nil
}

func (s *Store) unpack(ctx context.Context, entry *Entry, subject intent.Subject, stored *corev1.ConfigMap) error {
	if isNewerLayout(stored) {
		return planner.ErrNewerVersion
	}
	text, found := stored.Data[entry.key()]
	if !found || stored.Data[keyWorkload] != subject.Workload.String() {
		return nil
	}
	data := []byte(text)
	entry.digest = names.Digest(data)
	return s.Guard.Call(ctx, thePlanner, func() error { return entry.planner.Memory.Restore(subject, data) })
}

// SaveLatest is the periodic Save. If the ConfigMap is not as it was last seen, it reads it and
// tries once more: a reply was lost, the last leader saved late, or someone deleted the ConfigMap.
func (s *Store) SaveLatest(ctx context.Context, entry *Entry, subject intent.Subject, now time.Time) error {
	entry.nextSave = now.Add(saveInterval)
	isStale := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	tried := false
	return retry.OnError(wait.Backoff{Steps: 2}, isStale, func() error {
		if tried {
			if err := s.reread(ctx, entry, subject); err != nil {
				return err
			}
		}
		tried = true
		return s.Save(ctx, entry, subject)
	})
}

func (s *Store) reread(ctx context.Context, entry *Entry, subject intent.Subject) error {
	stored, err := s.read(ctx, subject.Intent)
	if err != nil {
		return err
	}
	entry.resourceVersion = ""
	if stored != nil {
		entry.see(stored, subject.Workload)
		entry.readOnly = isNewerLayout(stored)
	}
	return nil
}

// Save stores the planner's memory if it has changed. It never overwrites a version that it has not seen.
func (s *Store) Save(ctx context.Context, entry *Entry, subject intent.Subject) error {
	if !entry.restored || entry.readOnly || s.DryRun {
		return nil
	}
	var data []byte
	err := s.Guard.Call(ctx, thePlanner, func() (err error) {
		data, err = entry.planner.Memory.Save(subject)
		return err
	})
	sum := names.Digest(data)
	switch {
	case err != nil || len(data) == 0 || sum == entry.digest:
		return err
	case len(data) > maxBytes:
		return fmt.Errorf("it takes %d bytes, and the limit is %d", len(data), maxBytes)
	case !utf8.Valid(data):
		return errors.New("it is not text")
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: configMapName(subject.Intent), ResourceVersion: entry.resourceVersion,
			Labels: map[string]string{label: strconv.Itoa(layoutVersion)},
		},
		Data: map[string]string{keyIntent: subject.Intent.String(), keyWorkload: subject.Workload.String(), entry.key(): string(data)},
	}
	maps.Copy(stored.Data, entry.others)
	if err := fence.Check(ctx); err != nil {
		return err
	}
	if entry.resourceVersion == "" {
		stored, err = s.ConfigMaps.Create(ctx, stored, metav1.CreateOptions{FieldManager: s.FieldManager})
	} else {
		stored, err = s.ConfigMaps.Update(ctx, stored, metav1.UpdateOptions{FieldManager: s.FieldManager})
	}
	if err == nil {
		entry.resourceVersion, entry.digest = stored.ResourceVersion, sum
	}
	return err
}

// Delete removes an intent's ConfigMap, unless it is read-only.
func (s *Store) Delete(ctx context.Context, entry *Entry, name types.NamespacedName) error {
	if !s.Enabled || entry.readOnly || s.DryRun {
		return nil
	}
	s.preloaded.Delete(name)
	if err := s.ConfigMaps.Delete(ctx, configMapName(name), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
