package fakelke

import (
	"fmt"
	"slices"
	"strconv"
)

type linodeJSON struct {
	ID         int      `json:"id"`
	Label      string   `json:"label"`
	Group      string   `json:"group"`
	Status     string   `json:"status"`
	Created    string   `json:"created"`
	Updated    string   `json:"updated"`
	Type       string   `json:"type"`
	IPv4       []string `json:"ipv4"`
	IPv6       *string  `json:"ipv6"`
	Image      *string  `json:"image"`
	Region     string   `json:"region"`
	SiteType   string   `json:"site_type"`
	Hypervisor string   `json:"hypervisor"`
	HostUUID   string   `json:"host_uuid"`
	Specs      struct {
		Disk               int `json:"disk"`
		Memory             int `json:"memory"`
		VCPUs              int `json:"vcpus"`
		GPUs               int `json:"gpus"`
		Transfer           int `json:"transfer"`
		AcceleratedDevices int `json:"accelerated_devices"`
	} `json:"specs"`
	Alerts struct {
		CPU           int `json:"cpu"`
		NetworkIn     int `json:"network_in"`
		NetworkOut    int `json:"network_out"`
		TransferQuota int `json:"transfer_quota"`
		IO            int `json:"io"`
	} `json:"alerts"`
	Backups struct {
		Enabled   bool `json:"enabled"`
		Available bool `json:"available"`
		Schedule  struct {
			Day    *string `json:"day"`
			Window *string `json:"window"`
		} `json:"schedule"`
		LastSuccessful *string `json:"last_successful"`
	} `json:"backups"`
	Watchdog            bool      `json:"watchdog_enabled"`
	HasUserData         bool      `json:"has_user_data"`
	PlacementGroup      *struct{} `json:"placement_group"`
	DiskEncryption      string    `json:"disk_encryption"`
	ClusterID           int       `json:"lke_cluster_id"`
	InterfaceGeneration string    `json:"interface_generation"`
	MaintenancePolicy   string    `json:"maintenance_policy"`
	Tags                []string  `json:"tags"`
	Capabilities        []string  `json:"capabilities"`
	Locks               []string  `json:"locks"`
}

func (l *LKE) listLinodes(req apiRequest) response {
	linodes := []linodeJSON{}
	for _, p := range l.pools {
		for _, m := range p.machines {
			if m.stage > MachineOrdered {
				linodes = append(linodes, l.linodeJSON(p, m))
			}
		}
	}
	return list(req, l.opts.PageSize, linodes, "id", "label", "group", "image", "region", "tags", "type", "status", "created", "ipv4", "lke_cluster_id")
}

func (l *LKE) getLinode(req apiRequest) response {
	id, _ := strconv.Atoi(req.outerID) // No Linode has the ID 0.
	for _, p := range l.pools {
		if at := slices.IndexFunc(p.machines, func(m *machine) bool { return m.linodeID == id && m.stage > MachineOrdered }); at >= 0 {
			return success(l.linodeJSON(p, p.machines[at]))
		}
	}
	return notFound()
}

func (l *LKE) linodeJSON(p *nodePool, m *machine) linodeJSON {
	out := linodeJSON{
		ID: m.linodeID, Label: m.name, Status: "running", Created: timestamp(m.created), Updated: timestamp(m.created),
		Type: p.spec.Type, Region: p.cluster.region, ClusterID: p.cluster.id, DiskEncryption: p.spec.DiskEncryption,
		SiteType: "core", Hypervisor: "kvm", HostUUID: fmt.Sprintf("%040x", m.linodeID), Watchdog: true,
		InterfaceGeneration: "legacy_config", MaintenancePolicy: "linode/power_off_on",
		Tags: []string{}, Capabilities: []string{}, Locks: []string{},
	}
	if m.stage == MachineBooting {
		out.Status = "provisioning"
	}
	// The public addresses are from ranges that are set aside for tests and documents.
	high, low := m.linodeID>>8, m.linodeID&0xff
	if !p.spec.Isolation.NoPublicIPv4 {
		out.IPv4 = append(out.IPv4, fmt.Sprintf("198.18.%d.%d", high&0xff, low))
	}
	out.IPv4 = append(out.IPv4, fmt.Sprintf("192.168.%d.%d", 128+high&0x7f, low))
	if !p.spec.Isolation.NoPublicIPv6 {
		out.IPv6 = new(fmt.Sprintf("2001:db8::%x/128", m.linodeID&0xffff))
	}
	if p.cluster.enterprise {
		out.Tags = append(slices.Clone(p.spec.Tags), fmt.Sprint("lke", p.cluster.id), fmt.Sprint("nodepool=", p.id))
		slices.Sort(out.Tags)
	}
	plan, specs, alerts := l.plans[p.spec.Type], &out.Specs, &out.Alerts
	specs.Disk, specs.Memory, specs.VCPUs, specs.GPUs = plan.DiskMiB, plan.MemoryMiB, plan.CPUs, plan.GPUs
	alerts.CPU, alerts.NetworkIn, alerts.NetworkOut, alerts.TransferQuota, alerts.IO = 90*plan.CPUs, 10, 10, 80, 10_000
	return out
}
