package fake

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/fake/internal/kubelet"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// machineSource follows the machines of a cloud. It is safe for concurrent use.
type machineSource interface {
	// machines returns those that have nodes, and a revision that changes when they may have.
	// The revision is 0 until the cloud has been read.
	machines(ctx context.Context) (_ []kubelet.Machine, revision uint64)
}

// newMachineSource returns nil if there is no cloud.
func newMachineSource(cloud *LKE, provider nodegroup.Provider) (machineSource, error) {
	switch {
	case cloud != nil && provider != nil:
		return nil, errors.New("the nodes can come from an LKE or from a Provider, but not from both")
	case cloud != nil:
		return &lkeMachines{lke: cloud}, nil
	case provider != nil:
		return &providerMachines{provider: provider}, nil
	}
	return nil, nil
}

// lkeMachines gives Nodes at each stage of their start, as LKE has them.
type lkeMachines struct {
	lke *LKE

	mu         sync.Mutex
	revision   uint64
	registered []kubelet.Machine
}

func (s *lkeMachines) machines(context.Context) ([]kubelet.Machine, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision := s.lke.Revision(); revision != s.revision {
		s.revision, s.registered = revision, nil
		for _, machine := range s.lke.Machines() {
			if node := machine.Node(); node != nil {
				s.registered = append(s.registered, kubelet.Machine{Node: node, VolumeLimits: machine.VolumeLimits})
			}
		}
	}
	return s.registered, s.revision
}

// providerMachines gives a Node to each instance, from when it first runs until it is gone.
type providerMachines struct {
	provider nodegroup.Provider

	mu         sync.Mutex
	revision   uint64
	registered []kubelet.Machine
}

func (s *providerMachines) machines(ctx context.Context) ([]kubelet.Machine, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inventory, err := s.provider.Refresh(ctx)
	if err != nil {
		return s.registered, s.revision // Machines keep running while their cloud's API is down.
	}
	known := make(map[string]kubelet.Machine, len(s.registered))
	for _, machine := range s.registered {
		known[machine.Node.Name] = machine
	}
	var registered []kubelet.Machine
	for _, group := range inventory.Groups {
		for _, instance := range group.Instances() {
			name := nodeName(instance.ID)
			if machine, ok := known[name]; ok && machine.Node.Spec.ProviderID == instance.ProviderID {
				registered = append(registered, machine)
			} else if instance.State == nodegroup.Running {
				registered = append(registered, machineOf(name, instance.ProviderID, group.Template()))
			}
		}
	}
	if s.revision == 0 || !slices.EqualFunc(registered, s.registered, func(a, b kubelet.Machine) bool { return a.Node == b.Node }) {
		s.revision, s.registered = s.revision+1, registered
	}
	return s.registered, s.revision
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nodeName is the instance's ID if that can be a host name. Otherwise it is made from the ID, with a checksum to keep it apart from others.
func nodeName(id nodegroup.InstanceID) string {
	name := string(id)
	if len(name) <= validation.LabelValueMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.TrimLeft(fmt.Sprintf("%.50s-%08x", name, crc32.ChecksumIEEE([]byte(id))), "-")
}

func machineOf(name, providerID string, template nodegroup.Template) kubelet.Machine {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(template.Labels)},
		Spec:       corev1.NodeSpec{ProviderID: providerID, Taints: template.Taints},
		Status:     corev1.NodeStatus{Capacity: template.Capacity, Allocatable: template.Allocatable},
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, name)
	return kubelet.Machine{Node: node, VolumeLimits: template.VolumeLimits}
}
