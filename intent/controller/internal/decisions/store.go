package decisions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// An intent's record is a ConfigMap with these labels and keys.
const (
	versionLabel = "trimtab.dev/decisions"
	version      = "1"
	// hashLabel lets a list leave out the records of the intents that exist.
	hashLabel = "trimtab.dev/intent-hash"

	keyIntent = "intent"
	// keyDecisions has a line of JSON for each, from the oldest on.
	keyDecisions = "decisions"
)

const (
	maxBytes = 256 << 10
	maxAge   = 7 * 24 * time.Hour
	pageSize = 50
)

// Store keeps each intent's decisions in a ConfigMap, and none of them in memory. It is safe for concurrent use by different intents.
type Store struct {
	// Enabled is false if nothing is to be stored. The store then does nothing.
	Enabled      bool
	ConfigMaps   corev1client.ConfigMapInterface
	FieldManager string
}

func hash(name types.NamespacedName) string { return names.Digest([]byte(name.String()))[:10] }

// configMapName is one that a person can guess. A namespace has no dots, so it is unique.
func configMapName(name types.NamespacedName) string {
	const prefix = "trimtab-decisions."
	if plain := prefix + name.Namespace + "." + name.Name; len(plain) <= validation.DNS1123SubdomainMaxLength {
		return plain
	}
	return prefix + names.Digest([]byte(name.String()))
}

// Save appends the pending decisions to the record. After an error they stay pending.
func (s *Store) Save(ctx context.Context, pending *Pending, name types.NamespacedName, now time.Time) error {
	if !s.Enabled || len(pending.lines) == 0 {
		return nil
	}
	err := s.append(ctx, pending.lines, name, now)
	// Proposals are rare already, and must not delay the record of an intent's first action.
	if pending.failing = err != nil; pending.failing || pending.acted {
		pending.nextSave = now.Add(saveInterval)
	}
	if err != nil {
		return fmt.Errorf("cannot store the decisions in ConfigMap %s: %w", configMapName(name), err)
	}
	pending.lines, pending.acted = nil, false
	return nil
}

func (s *Store) append(ctx context.Context, lines []string, name types.NamespacedName, now time.Time) error {
	stored, err := s.ConfigMaps.Get(ctx, configMapName(name), metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	switch {
	case isNew:
		stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: configMapName(name), Labels: map[string]string{versionLabel: version, hashLabel: hash(name)},
		}}
	case err != nil:
		return err
	case stored.Labels[versionLabel] != version:
		return fmt.Errorf("its label %s is %.20q, which this release does not know, so it is left intact", versionLabel, stored.Labels[versionLabel])
	}
	stored.Data = map[string]string{keyIntent: name.String(), keyDecisions: merge(stored.Data[keyDecisions], lines, now)}
	if err := fence.Check(ctx); err != nil {
		return err
	}
	if isNew {
		_, err = s.ConfigMaps.Create(ctx, stored, metav1.CreateOptions{FieldManager: s.FieldManager})
	} else {
		_, err = s.ConfigMaps.Update(ctx, stored, metav1.UpdateOptions{FieldManager: s.FieldManager})
	}
	return err
}

// merge appends lines, and then drops the oldest until the rest are within the bounds.
func merge(stored string, lines []string, now time.Time) string {
	if stored != "" && !strings.HasSuffix(stored, "\n") {
		stored += "\n"
	}
	// A write whose reply was lost has stored some of them already.
	fresh := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(stored, line) })
	text := stored + strings.Join(fresh, "")
	for line := range strings.Lines(text) {
		var oldest struct{ Time time.Time }
		if len(text) <= maxBytes && (json.Unmarshal([]byte(line), &oldest) != nil || now.Sub(oldest.Time) <= maxAge) {
			break
		}
		text = text[len(line):]
	}
	return text
}

// Delete removes an intent's record, unless that is of another version.
func (s *Store) Delete(ctx context.Context, name types.NamespacedName) error {
	if !s.Enabled {
		return nil
	}
	stored, err := s.ConfigMaps.Get(ctx, configMapName(name), metav1.GetOptions{})
	if err == nil && stored.Labels[versionLabel] == version {
		if err = fence.Check(ctx); err == nil {
			err = s.ConfigMaps.Delete(ctx, stored.Name, metav1.DeleteOptions{})
		}
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Others names the intents that have a record, other than the served ones.
func (s *Store) Others(ctx context.Context, served []types.NamespacedName) (others []types.NamespacedName, err error) {
	if !s.Enabled {
		return nil, nil
	}
	options := metav1.ListOptions{LabelSelector: versionLabel + "=" + version, Limit: pageSize}
	if len(served) > 0 {
		hashes := make([]string, len(served))
		for i, name := range served {
			hashes[i] = hash(name)
		}
		options.LabelSelector += "," + hashLabel + " notin (" + strings.Join(hashes, ",") + ")"
	}
	for {
		page, err := s.ConfigMaps.List(ctx, options)
		if err != nil {
			return others, err
		}
		for i := range page.Items {
			if owner := names.Parse(page.Items[i].Data[keyIntent], ""); page.Items[i].Name == configMapName(owner) {
				others = append(others, owner)
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return others, nil
		}
	}
}
