package autoscaler

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

const (
	groupsName = "trimtab-node-groups"
	groupsKey  = "memory"
)

// storedGroups is what the ConfigMap holds of a provider that is a nodegroup.Memory.
type storedGroups struct {
	data []byte
	// newer is true if a later version wrote it.
	newer bool
}

// restoreGroups follows a leader's first Refresh. Until it has succeeded nothing is
// decided, or an empty group could buy a node without its taints or firewall. It returns
// the inventory with the groups that the provider has remembered.
func (a *Autoscaler) restoreGroups(ctx context.Context, inventory nodegroup.Inventory) (nodegroup.Inventory, error) {
	memory, ok := nodegroup.As[nodegroup.Memory](a.provider)
	if !ok {
		return inventory, nil
	}
	data, found, err := a.store().read(ctx, groupsName, groupsKey)
	if a.groups = (storedGroups{data: []byte(data)}); !found {
		return inventory, err
	}
	if err := memory.Restore(a.groups.data); err != nil {
		a.groups.newer = errors.Is(err, nodegroup.ErrNewerVersion)
		klog.FromContext(ctx).Error(err, "Starting without what was stored of the node groups", "configMap", klog.KRef(a.options.Namespace, groupsName), "leftIntact", a.groups.newer)
		return inventory, nil
	}
	if inventory, err = a.provider.Refresh(ctx); err != nil {
		err = fmt.Errorf("reading the restored node groups: %w", err)
	}
	return inventory, err
}

func groupInfo(g nodegroup.NodeGroup) cluster.GroupInfo {
	info := cluster.GroupInfo{ID: g.ID(), Limits: g.Limits(), Template: g.Template(), Instances: g.Instances()}
	if sharing, ok := nodegroup.GroupAs[nodegroup.Sharing](g); ok {
		id, limits := sharing.SharedLimits()
		info.SharedID, info.SharedMin = id, limits.Min
	}
	return info
}

// saveGroups writes only what has changed.
func (a *Autoscaler) saveGroups(ctx context.Context) error {
	memory, ok := nodegroup.As[nodegroup.Memory](a.provider)
	if !ok || a.groups.newer {
		return nil
	}
	data, err := memory.Save()
	switch {
	case err != nil:
		return fmt.Errorf("saving the node groups: %w", err)
	case bytes.Equal(data, a.groups.data):
		return nil
	case len(data) == 0:
		err = a.store().delete(ctx, document{name: groupsName, key: groupsKey})
	default:
		err = a.store().write(ctx, document{name: groupsName, key: groupsKey, data: string(data)})
	}
	if err == nil {
		a.groups.data = data
	}
	return err
}
