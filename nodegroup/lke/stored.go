package lke

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const stateVersion = 1

var _ nodegroup.Memory = (*Provider)(nil)

type storedState struct {
	Version int `json:"version"`
	// Groups are by Linode type.
	Groups map[string]storedSettings `json:"groups"`
}

// storedSettings are what the new pools of a group inherit from its oldest one.
type storedSettings struct {
	Labels         map[string]string `json:"labels,omitempty"`
	Taints         []corev1.Taint    `json:"taints,omitempty"`
	Tags           []string          `json:"tags,omitempty"`
	Disks          []storedDisk      `json:"disks,omitempty"`
	FirewallID     int               `json:"firewallID,omitempty"`
	DiskEncryption string            `json:"diskEncryption,omitempty"`
	UpdateStrategy string            `json:"updateStrategy,omitempty"`
}

type storedDisk struct {
	SizeMiB int    `json:"sizeMiB"`
	Type    string `json:"type"`
}

// Save returns the settings that groups have inherited from their pools. It covers only groups
// with a section in the config, since any other group does not exist after a restart without a pool.
func (p *Provider) Save() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.persisted = true; p.view.saved != nil {
		return *p.view.saved, nil
	}
	stored := storedState{Version: stateVersion, Groups: map[string]storedSettings{}}
	for name := range p.config.Groups {
		if g := p.groups[name]; g != nil {
			if source := g.inherited(); !reflect.ValueOf(source).IsZero() {
				stored.Groups[name] = source
			}
		}
	}
	var data []byte
	if len(stored.Groups) > 0 {
		var err error
		if data, err = json.Marshal(stored); err != nil {
			return nil, err
		}
	}
	p.view.saved = &data
	return data, nil
}

// inherited leaves out the settings that the config gives. If they were stored, deleting
// a line from the config would have no effect.
func (g *group) inherited() storedSettings {
	source := storedSettings{DiskEncryption: g.source.DiskEncryption, UpdateStrategy: g.source.UpdateStrategy}
	if len(g.config.Labels) == 0 && len(g.source.Labels) > 0 {
		source.Labels = g.source.Labels
	}
	if len(g.config.Taints) == 0 {
		source.Taints = append(source.Taints, g.source.Taints...)
	}
	if len(g.config.Tags) == 0 {
		source.Tags = append(source.Tags, usersTags(g.source.Tags, g.provider.config.PoolTag)...)
	}
	if len(g.config.Disks) == 0 {
		for _, disk := range g.source.Disks {
			source.Disks = append(source.Disks, storedDisk(disk))
		}
	}
	if g.config.FirewallID == 0 {
		source.FirewallID = g.source.FirewallID
	}
	return source
}

// Restore gives empty groups the settings that an earlier process saved.
func (p *Provider) Restore(data []byte) error {
	stored, err := decodeState(data)
	if err != nil {
		return fmt.Errorf("the groups' remembered settings: %w", err)
	}
	p.update(func(time.Time) {
		for name := range p.config.Groups {
			if p.groups[name] == nil {
				p.groups[name] = newGroup(p, name)
			}
			// If the group has a pool, the rebuild after this update overrides these settings.
			p.groups[name].source = stored.Groups[name].spec()
		}
	})
	return nil
}

func decodeState(data []byte) (stored storedState, err error) {
	// Unmarshal fills in the version even if a later release changed the type of another field.
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > stateVersion:
		err = nodegroup.ErrNewerVersion
	case err == nil && stored.Version != stateVersion:
		err = errors.New("they have no version")
	}
	return stored, err
}

func (m storedSettings) spec() pool.Spec {
	spec := pool.Spec{
		Labels: m.Labels, Taints: m.Taints, Tags: m.Tags,
		FirewallID: m.FirewallID, DiskEncryption: m.DiskEncryption, UpdateStrategy: m.UpdateStrategy,
	}
	for _, disk := range m.Disks {
		spec.Disks = append(spec.Disks, pool.Disk(disk))
	}
	return spec
}
