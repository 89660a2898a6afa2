package fakelke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/pool"
)

// MachineStage is how far a machine is on its way to being a usable node. Later stages compare greater.
type MachineStage int

// The stages, with the share of Options.BootTime at which each begins.
const (
	// MachineOrdered has a place in its pool, but the API shows a null instance ID.
	MachineOrdered MachineStage = iota
	// MachineBooting (2%) has an instance ID but no Node.
	MachineBooting
	// MachineRegistered (80%) has a Node that is not ready and has the cloud controller's
	// taint. It lacks a provider ID and the type and region labels.
	MachineRegistered
	// MachineInitialized (90%) is ready, but has LKE's waiting taint in place of its pool's labels and taints.
	MachineInitialized
	// MachineUsable (100%) takes pods.
	MachineUsable
)

var machineStagePercent = [...]time.Duration{0, 2, 80, 90, 100}

func (s MachineStage) String() string {
	if s < MachineOrdered || s > MachineUsable {
		return "stage " + strconv.Itoa(int(s))
	}
	return [...]string{"ordered", "booting", "registered", "initialized", "usable"}[s]
}

// Machine is a Linode of the cluster at one moment.
type Machine struct {
	// Name is that of its Node.
	Name   string
	PoolID int
	// LinodeID is 0 at MachineOrdered.
	LinodeID int
	Type     string
	Stage    MachineStage
	// Created is when it was ordered, and its first billed hour began.
	Created time.Time
	// VolumeLimits is how many volumes it can attach, by CSI driver.
	VolumeLimits map[string]int

	plan    pool.Plan
	spec    pool.Spec
	region  string
	version string
}

// machineAlreadyUp is the boot time of a machine from AddPool, which is usable at once.
const machineAlreadyUp time.Duration = -1

type machine struct {
	nodeID string
	// name and version are fixed when it is ordered.
	name, version string
	linodeID      int
	created       time.Time
	bootTime      time.Duration
	stage         MachineStage
	// final is the stage at which it stops.
	final MachineStage
}

func (l *LKE) newMachine(p *nodePool, now time.Time, bootTime time.Duration) *machine {
	l.lastLinodeID++
	hash := fmt.Sprintf("%08x0000", l.random.Uint32())
	m := &machine{
		nodeID:   fmt.Sprintf("%d-%s", p.id, hash),
		name:     fmt.Sprintf("lke%d-%s-%s", p.cluster.id, cmp.Or(p.label, strconv.Itoa(p.id)), hash),
		version:  cmp.Or(p.version, "v"+p.cluster.version+".0"),
		linodeID: l.lastLinodeID,
		created:  now,
		bootTime: bootTime,
		final:    MachineUsable,
	}
	if bootTime != machineAlreadyUp && l.script.stalls > 0 {
		l.script.stalls--
		m.final = l.script.stallAt
	}
	return m
}

// advance moves the machine to its stage at now. It returns when it will next move, or zero.
func (m *machine) advance(now time.Time) time.Time {
	for ; m.stage < m.final; m.stage++ {
		if next := m.created.Add(m.bootTime * machineStagePercent[m.stage+1] / 100); now.Before(next) {
			return next
		}
	}
	return time.Time{}
}

func (m *machine) describe() pool.Node {
	node := pool.Node{ID: m.nodeID, Ready: m.stage >= MachineInitialized}
	if m.stage > MachineOrdered {
		node.LinodeID = m.linodeID
	}
	return node
}

// Revision changes whenever the result of Machines or Pools may have.
func (l *LKE) Revision() uint64 {
	l.lock()
	defer l.mu.Unlock()
	return l.revision
}

// Machines returns the cluster's machines in the order of their pools. The result is shared: never modify it.
func (l *LKE) Machines() []Machine {
	l.lock()
	defer l.mu.Unlock()
	if l.machines != nil {
		return l.machines
	}
	for _, p := range l.poolsOf(l.first) {
		plan := l.plans[p.spec.Type]
		// The Linode's own disks take some of its device slots.
		volumes := map[string]int{"linodebs.csi.linode.com": min(max(plan.MemoryMiB/1024, 8), 64) - 1 - len(p.spec.Disks)}
		for _, m := range p.machines {
			l.machines = append(l.machines, Machine{
				Name: m.name, PoolID: p.id, LinodeID: m.describe().LinodeID, Type: plan.ID, Stage: m.stage,
				Created: m.created, VolumeLimits: volumes, plan: plan, spec: p.spec, region: p.cluster.region, version: m.version,
			})
		}
	}
	return l.machines
}

// Node returns the machine's Node as LKE would have it at this stage, or nil before MachineRegistered.
func (m Machine) Node() *corev1.Node {
	if m.Stage < MachineRegistered {
		return nil
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: map[string]string{
		corev1.LabelHostname:      m.Name,
		corev1.LabelArchStable:    "amd64",
		corev1.LabelOSStable:      "linux",
		"beta.kubernetes.io/arch": "amd64",
		"beta.kubernetes.io/os":   "linux",
	}}}
	node.Status.Capacity, node.Status.Allocatable = m.resources()
	node.Status.NodeInfo.KubeletVersion = m.version
	if m.Stage == MachineRegistered {
		node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady"}}
		return node
	}
	node.Spec.ProviderID = "linode://" + strconv.Itoa(m.LinodeID)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}}
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelInstanceTypeStable:      m.Type,
		corev1.LabelInstanceType:            m.Type,
		corev1.LabelTopologyRegion:          m.region,
		corev1.LabelFailureDomainBetaRegion: m.region,
		"topology.linode.com/region":        m.region,
	})
	if m.Stage == MachineInitialized {
		node.Spec.Taints = []corev1.Taint{{Key: "lke.linode.com/labels-taints", Value: "waiting", Effect: corev1.TaintEffectNoSchedule}}
		return node
	}
	maps.Copy(node.Labels, m.spec.Labels)
	node.Labels["lke.linode.com/pool-id"] = strconv.Itoa(m.PoolID)
	node.Spec.Taints = slices.Clone(m.spec.Taints)
	return node
}

// resources follows real nodes: the kubelet sees 95.9% of the plan's memory and 98.3%
// of its disk, and keeps back 100Mi of the one and a tenth of the other.
func (m Machine) resources() (capacity, allocatable corev1.ResourceList) {
	diskMiB := m.plan.DiskMiB
	for _, disk := range m.spec.Disks {
		diskMiB = max(diskMiB-disk.SizeMiB, 0)
	}
	memory, storage := int64(m.plan.MemoryMiB)*1024*959/1000<<10, int64(diskMiB)*1024*983/1000<<10
	capacity = corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(m.plan.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(storage, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(110, resource.DecimalSI),
	}
	if m.plan.GPUs > 0 {
		capacity["nvidia.com/gpu"] = *resource.NewQuantity(int64(m.plan.GPUs), resource.DecimalSI)
	}
	allocatable = capacity.DeepCopy()
	allocatable[corev1.ResourceMemory] = *resource.NewQuantity(memory-100<<20, resource.BinarySI)
	allocatable[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(storage*9/10, resource.DecimalSI)
	return capacity, allocatable
}
