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

const memoryVersion = 1

var _ nodegroup.Memory = (*Provider)(nil)

type storedMemory struct {
	Version int `json:"version"`
	// Groups are by Linode type.
	Groups map[string]storedModel `json:"groups"`
}

// storedModel is what a group's new pools take from its oldest one.
type storedModel struct {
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

// Save returns what the groups that have a section in the config have taken from their pools.
// Any other group ends with its last pool at a restart, so nothing is kept of it.
func (p *Provider) Save() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept = true; p.view.saved != nil {
		return *p.view.saved, nil
	}
	stored := storedMemory{Version: memoryVersion, Groups: map[string]storedModel{}}
	for name := range p.config.Groups {
		if g := p.groups[name]; g != nil {
			if model := g.inherited(); !reflect.ValueOf(model).IsZero() {
				stored.Groups[name] = model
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

// inherited leaves out what the config gives, or deleting a line there would have no effect.
func (g *group) inherited() storedModel {
	model := storedModel{DiskEncryption: g.model.DiskEncryption, UpdateStrategy: g.model.UpdateStrategy}
	if len(g.config.Labels) == 0 && len(g.model.Labels) > 0 {
		model.Labels = g.model.Labels
	}
	if len(g.config.Taints) == 0 {
		model.Taints = append(model.Taints, g.model.Taints...)
	}
	if len(g.config.Tags) == 0 {
		model.Tags = append(model.Tags, usersTags(g.model.Tags, g.provider.config.PoolTag)...)
	}
	if len(g.config.Disks) == 0 {
		for _, disk := range g.model.Disks {
			model.Disks = append(model.Disks, storedDisk(disk))
		}
	}
	if g.config.FirewallID == 0 {
		model.FirewallID = g.model.FirewallID
	}
	return model
}

// Restore gives the groups that have no pool what an earlier process saved of them.
func (p *Provider) Restore(data []byte) error {
	stored, err := decodeMemory(data)
	if err != nil {
		return fmt.Errorf("the groups' remembered settings: %w", err)
	}
	p.update(func(time.Time) {
		for name := range p.config.Groups {
			if p.groups[name] == nil {
				p.groups[name] = newGroup(p, name)
			}
			// The rebuild that follows puts a group's oldest pool first again.
			p.groups[name].model = stored.Groups[name].spec()
		}
	})
	return nil
}

func decodeMemory(data []byte) (stored storedMemory, err error) {
	// The version is read whatever has become of the other fields.
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > memoryVersion:
		err = nodegroup.ErrNewerVersion
	case err == nil && stored.Version != memoryVersion:
		err = errors.New("they have no version")
	}
	return stored, err
}

func (m storedModel) spec() pool.Spec {
	spec := pool.Spec{
		Labels: m.Labels, Taints: m.Taints, Tags: m.Tags,
		FirewallID: m.FirewallID, DiskEncryption: m.DiskEncryption, UpdateStrategy: m.UpdateStrategy,
	}
	for _, disk := range m.Disks {
		spec.Disks = append(spec.Disks, pool.Disk(disk))
	}
	return spec
}
