package lke

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// setting is a key that takes one value.
type setting[T comparable] struct {
	value T
	// line is 0 while the key has no valid value.
	line int
	key  string
	// given stops a key with a faulty value from being reported as missing too.
	given bool
}

// set takes an empty value for an absent key, as the cluster-autoscaler does.
func (s *setting[T]) set(line int, entry iniLine, parse func(string) (T, error)) error {
	if entry.value == "" {
		return nil
	}
	s.given = true
	value, err := parse(entry.value)
	switch {
	case err != nil:
		return err
	case s.line == 0:
		s.value, s.line, s.key = value, line, entry.key
	case s.value != value:
		return fmt.Errorf("conflicts with the value on line %d", s.line)
	}
	return nil
}

func (s setting[T]) or(fallback setting[T]) setting[T] {
	if s.given {
		return s
	}
	return fallback
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) { return parseNumber(text, least) }
}

func verbatim(text string) (string, error) { return text, nil }

var errUnknownKey = errors.New("unknown key")

type section interface {
	set(line int, entry iniLine) error
}

type globalSection struct {
	token, tokenFile, poolTag   setting[string]
	clusterID, minSize, maxSize setting[int]
	onlyOwned                   setting[bool]
	excluded, adopted           []int
	adoptAll                    bool
}

func (s *globalSection) set(line int, entry iniLine) error {
	switch entry.key {
	case "linode-token":
		return s.token.set(line, entry, verbatim)
	case "linode-token-file":
		return s.tokenFile.set(line, entry, verbatim)
	case "lke-cluster-id":
		return s.clusterID.set(line, entry, atLeast(1))
	case "defaut-min-size-per-linode-type", "default-min-size-per-linode-type":
		return s.minSize.set(line, entry, atLeast(1))
	case "defaut-max-size-per-linode-type", "default-max-size-per-linode-type":
		return s.maxSize.set(line, entry, atLeast(1))
	case "only-owned-pools":
		return s.onlyOwned.set(line, entry, parseBool)
	case "pool-tag":
		return s.poolTag.set(line, entry, func(tag string) (string, error) { return tag, checkTag(tag) })
	case "do-not-import-pool-id":
		return s.exclude(entry.value)
	case "adopt-pools":
		return s.adopt(entry.value)
	}
	return fmt.Errorf("%w in [global]", errUnknownKey)
}

func (s *globalSection) exclude(list string) error {
	ids, ok := parsePoolIDs(list)
	if !ok {
		return errors.New("must be a pool's number, or several with commas between them")
	}
	s.excluded = append(s.excluded, ids...)
	return nil
}

const adoptAll = "all"

func (s *globalSection) adopt(list string) error {
	ids, ok := parsePoolIDs(list)
	all := strings.EqualFold(list, adoptAll)
	if !ok && !all {
		return errors.New("must be all, or pools' numbers with commas between them")
	}
	if all && len(s.adopted) > 0 || s.adoptAll && len(ids) > 0 {
		return errors.New("conflicts with an earlier line: give either all or pools' numbers")
	}
	s.adopted, s.adoptAll = append(s.adopted, ids...), s.adoptAll || all
	return nil
}

type poolSection struct {
	minSize, maxSize setting[int]
}

func (s *poolSection) set(line int, entry iniLine) error {
	switch entry.key {
	case "min-size":
		return s.minSize.set(line, entry, parsePoolMinimum)
	case "max-size":
		return s.maxSize.set(line, entry, atLeast(1))
	}
	return fmt.Errorf("%w in a [pool] section, which takes only min-size and max-size", errUnknownKey)
}

type groupSection struct {
	minSize, maxSize, firewall setting[int]
	linodeType                 setting[string]
	config                     GroupConfig
	// headers are the lines on which the section is opened.
	headers []int
}

func (s *groupSection) set(line int, entry iniLine) error {
	var add func(string) error
	switch entry.key {
	case "min-size":
		return s.minSize.set(line, entry, atLeast(0))
	case "max-size":
		return s.maxSize.set(line, entry, atLeast(1))
	case "type":
		return s.linodeType.set(line, entry, parseType)
	case "firewall-id":
		return s.firewall.set(line, entry, atLeast(1))
	case "label":
		add = s.addLabel
	case "taint":
		add = s.addTaint
	case "tag":
		add = s.addTag
	case "disk":
		add = s.addDisk
	case "resource":
		add = s.addResource
	default:
		return fmt.Errorf("%w in a [nodegroup] section", errUnknownKey)
	}
	if len(s.config.Taints)+len(s.config.Tags)+len(s.config.Disks) >= maxListItems {
		return fmt.Errorf("a group may have at most %d taints, tags and disks", maxListItems)
	}
	if entry.value == "" {
		return nil
	}
	return add(entry.value)
}

const maxListItems = 256

var errRedefined = errors.New("conflicts with an earlier one of the same name")

func (s *groupSection) addLabel(text string) error {
	key, value, err := parseLabel(text)
	if err != nil {
		return err
	}
	if earlier, ok := s.config.Labels[key]; ok && earlier != value {
		return errRedefined
	}
	if s.config.Labels == nil {
		s.config.Labels = map[string]string{}
	}
	s.config.Labels[key] = value
	return nil
}

func (s *groupSection) addTaint(text string) error {
	taint, err := parseTaint(text)
	if err != nil || slices.Contains(s.config.Taints, taint) {
		return err
	}
	if slices.ContainsFunc(s.config.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		return errRedefined
	}
	s.config.Taints = append(s.config.Taints, taint)
	return nil
}

func (s *groupSection) addTag(tag string) error {
	if err := checkTag(tag); err != nil || slices.Contains(s.config.Tags, tag) {
		return err
	}
	s.config.Tags = append(s.config.Tags, tag)
	return nil
}

func (s *groupSection) addDisk(text string) error {
	disk, err := parseDisk(text)
	if err == nil {
		s.config.Disks = append(s.config.Disks, disk)
	}
	return err
}

func (s *groupSection) addResource(text string) error {
	name, quantity, err := parseResource(text)
	if err != nil {
		return err
	}
	if earlier, ok := s.config.Resources[name]; ok && !earlier.Equal(quantity) {
		return errRedefined
	}
	if s.config.Resources == nil {
		s.config.Resources = corev1.ResourceList{}
	}
	s.config.Resources[name] = quantity
	return nil
}

// skippedSection ignores the keys under a header that has already been reported as wrong.
type skippedSection struct{}

func (skippedSection) set(int, iniLine) error { return nil }
