package fit

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"
)

// Shape is all that the scheduler sees of a pod. It is immutable, and equal pods
// from one [Shapes] share one pointer.
type Shape struct {
	needs       *podNeeds
	namespace   string
	labels      map[string]string
	terminating bool
	claims      []claim
	topology    *topologyRules // nil if it has none
	identity    string         // the fingerprint of all but needs
}

// podNeeds is the part of a shape that depends on the node alone: its requests, host
// ports, node affinity and tolerations. Equal needs share one pointer.
type podNeeds struct {
	id           uint64
	requests     Resources
	extended     []Amount
	ports        []hostPort
	nodeAffinity *nodeaffinity.RequiredNodeAffinity // nil if any node will do
	tolerations  []corev1.Toleration
	dynamic      bool   // it has dynamic resource claims
	placement    string // the fingerprint of all but the requests
}

// Batch is a number of pods of one shape.
type Batch struct {
	Shape *Shape
	Count int
}

// claim is a pod's use of a persistent volume. An ephemeral volume has a template, and in a pod template no name.
type claim struct {
	name     string
	template *corev1.PersistentVolumeClaimSpec
}

// Requests is what one pod takes of a node.
func (s *Shape) Requests() Resources { return s.needs.requests }

// Extended is what one pod takes of other resources, sorted by name. Never modify it.
func (s *Shape) Extended() []Amount { return s.needs.extended }

// Spreads reports whether the shape has a hard topology spread rule.
func (s *Shape) Spreads() bool { return s.topology != nil && len(s.topology.spread) > 0 }

// Kind is shared by shapes that differ only in their labels or in which volumes
// they use, like the pods of a StatefulSet. They usually pack alike.
type Kind struct {
	needs  *podNeeds
	rules  string
	claims int
}

// Kind returns the shape's kind.
func (s *Shape) Kind() Kind {
	kind := Kind{needs: s.needs, claims: len(s.claims)}
	if s.topology != nil {
		kind.rules = s.topology.id
	}
	return kind
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
}

func newNeeds(pod *corev1.Pod, placement string) podNeeds {
	requests := requestsOf(pod)
	needs := podNeeds{
		requests:    ResourcesOf(requests),
		extended:    extendedOf(requests),
		ports:       appendHostPorts(nil, &pod.Spec),
		tolerations: pod.Spec.Tolerations,
		dynamic:     len(pod.Spec.ResourceClaims) > 0,
		placement:   placement,
	}
	needs.requests.Pods = 1
	if len(pod.Spec.NodeSelector) > 0 || requiredNodeAffinity(&pod.Spec) != nil {
		needs.nodeAffinity = new(nodeaffinity.GetRequiredNodeAffinity(pod))
	}
	return needs
}

func requiredNodeAffinity(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func appendClaims(claims []claim, pod *corev1.Pod) []claim {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, claim{name: volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			c := claim{template: &volume.Ephemeral.VolumeClaimTemplate.Spec}
			if pod.Name != "" {
				c.name = ephemeral.VolumeClaimName(pod, volume)
			}
			claims = append(claims, c)
		}
	}
	return claims
}

// hostPort is a port on the node. An empty address means all of them.
type hostPort struct {
	address  string
	protocol corev1.Protocol
	port     int32
}

func (p hostPort) clashes(other hostPort) bool {
	return p.port == other.port && p.protocol == other.protocol &&
		(p.address == "" || other.address == "" || p.address == other.address)
}

// appendHostPorts lists the ports held while the pod runs: its containers' and its sidecars'.
func appendHostPorts(ports []hostPort, spec *corev1.PodSpec) []hostPort {
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; isSidecar(c) {
			ports = appendContainerPorts(ports, c)
		}
	}
	for i := range spec.Containers {
		ports = appendContainerPorts(ports, &spec.Containers[i])
	}
	return ports
}

func appendContainerPorts(ports []hostPort, container *corev1.Container) []hostPort {
	for _, p := range container.Ports {
		if p.HostPort <= 0 {
			continue
		}
		port := hostPort{p.HostIP, p.Protocol, p.HostPort}
		if port.address == "0.0.0.0" {
			port.address = ""
		}
		if port.protocol == "" {
			port.protocol = corev1.ProtocolTCP
		}
		ports = append(ports, port)
	}
	return ports
}

func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
