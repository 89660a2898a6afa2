package autoscaler

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

const (
	// reservationVersion 2 added Memory, Sized, SizeOnly and Through. Their zero values mean what version 1 did.
	reservationVersion = 2
	reservationLabel   = "trimtab.dev/reservation"
	reservationKey     = "reservation.json"
	// maxReservedPods is above what a Kubernetes cluster can hold.
	maxReservedPods = 1_000_000
	maxHandover     = 24 * time.Hour
	maxTTL          = 365 * 24 * time.Hour
)

// storedHeader is the part of a stored reservation that every version keeps.
type storedHeader struct {
	Version int       `json:"version"`
	Expires time.Time `json:"expires"`
}

type storedReservation struct {
	storedHeader
	Owner     string                  `json:"owner"`
	Namespace string                  `json:"namespace"`
	Selector  *metav1.LabelSelector   `json:"selector"`
	Template  *corev1.PodTemplateSpec `json:"template"`
	Kind      string                  `json:"workloadKind,omitempty"`
	Name      string                  `json:"workloadName,omitempty"`
	Through   *nodegroup.Owners       `json:"through,omitempty"`
	Pods      int                     `json:"pods"`
	MilliCPU  int64                   `json:"milliCPU,omitempty"`
	Memory    int64                   `json:"memory,omitempty"`
	Sized     bool                    `json:"sized,omitempty"`
	SizeOnly  bool                    `json:"sizeOnly,omitempty"`
	Release   []nodegroup.InstanceID  `json:"release,omitempty"`
	Handover  metav1.Duration         `json:"handover,omitzero"`
	Priority  float64                 `json:"priority,omitempty"`
	MinPods   int                     `json:"minPods,omitempty"`
	MaySurge  bool                    `json:"maySurge,omitempty"`
}

// reservationName is a valid ConfigMap name, whatever the owner's is.
func reservationName(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return "trimtab-reservation-" + hex.EncodeToString(sum[:10])
}

// encodeReservation writes the oldest version that can hold the reservation, so that going back a release loses as few as it can.
func encodeReservation(r nodegroup.Reservation, expires time.Time) (string, error) {
	version := 1
	if r.Memory > 0 || r.Sized || r.SizeOnly || r.Through != nil {
		version = reservationVersion
	}
	data, err := json.Marshal(storedReservation{
		storedHeader: storedHeader{version, expires.UTC()},
		Owner:        r.Owner, Namespace: r.Namespace, Selector: r.Selector, Template: schedulingPart(r.Template),
		Kind: r.WorkloadKind, Name: r.WorkloadName, Through: r.Through, Sized: r.Sized, SizeOnly: r.SizeOnly,
		Pods: r.Pods, MilliCPU: r.MilliCPU, Memory: r.Memory, Release: r.Release, Handover: metav1.Duration{Duration: r.Handover},
		Priority: r.Priority, MinPods: r.MinPods, MaySurge: r.MaySurge,
	})
	return string(data), err
}

// decodeReservation gives the time of expiry even with decide.ErrNewerVersion.
func decodeReservation(data string) (nodegroup.Reservation, time.Time, error) {
	var s storedReservation
	err := json.Unmarshal([]byte(data), &s.storedHeader)
	switch {
	case s.Version > reservationVersion:
		return nodegroup.Reservation{}, s.Expires, decide.ErrNewerVersion
	case err == nil && s.Version < 1:
		err = errors.New("it has no version")
	case err == nil:
		err = json.Unmarshal([]byte(data), &s)
	}
	return nodegroup.Reservation{
		Demand:   nodegroup.Demand{Owner: s.Owner, Namespace: s.Namespace, Selector: s.Selector, Template: s.Template, WorkloadKind: s.Kind, WorkloadName: s.Name, Through: s.Through, Sized: s.Sized},
		Claim:    nodegroup.Claim{Pods: s.Pods, MilliCPU: s.MilliCPU, Memory: s.Memory, Release: s.Release, Handover: s.Handover.Duration},
		Priority: s.Priority, MinPods: s.MinPods, MaySurge: s.MaySurge, SizeOnly: s.SizeOnly,
	}, s.Expires, err
}

// schedulingPart is what the scheduler reads of a template. The rest may hold secrets.
func schedulingPart(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	containers := func(whole []corev1.Container) (parts []corev1.Container) {
		for i := range whole {
			c := &whole[i]
			parts = append(parts, corev1.Container{Name: c.Name, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return parts
	}
	spec := &template.Spec
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: template.Labels},
		Spec: corev1.PodSpec{
			Containers:                containers(spec.Containers),
			InitContainers:            containers(spec.InitContainers),
			Resources:                 spec.Resources,
			Overhead:                  spec.Overhead,
			ResourceClaims:            spec.ResourceClaims,
			HostNetwork:               spec.HostNetwork,
			NodeSelector:              spec.NodeSelector,
			Affinity:                  spec.Affinity,
			Tolerations:               spec.Tolerations,
			TopologySpreadConstraints: spec.TopologySpreadConstraints,
			Volumes: slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool {
				return v.PersistentVolumeClaim == nil && v.Ephemeral == nil
			}),
		},
	}
}

func checkDemand(d nodegroup.Demand) error {
	switch {
	case d.Owner == "" || d.Namespace == "":
		return errors.New("the demand needs an Owner and a Namespace")
	case (d.WorkloadKind == "") != (d.WorkloadName == ""):
		return errors.New("the demand needs both a WorkloadKind and a WorkloadName, or neither")
	case d.Through != nil && d.WorkloadKind == "":
		return errors.New("the demand needs a WorkloadKind and a WorkloadName to go with Through")
	case d.Template == nil:
		return errors.New("the demand needs a Template")
	case d.Selector == nil || d.Through == nil && len(d.Selector.MatchLabels)+len(d.Selector.MatchExpressions) == 0:
		return errors.New("the demand needs a Selector; an empty one would make every pod in the namespace spare")
	}
	return nil
}

// parseDemand takes a demand that checkDemand has passed, and its selector if that has
// been parsed before. It keeps nothing that the caller may change.
func parseDemand(d nodegroup.Demand, selector *census.Selector, shapes *fit.Shapes) (placement.Workload, error) {
	if selector == nil {
		parsed, err := census.NewSelector(d.Namespace, d.Selector)
		if err != nil {
			return placement.Workload{}, fmt.Errorf("the demand's Selector: %w", err)
		}
		selector = &parsed
	}
	if !selector.Matches(d.Template.Labels) {
		return placement.Workload{}, errors.New("the demand's Selector does not match its Template's labels")
	}
	workload := placement.Workload{Owner: d.Owner, Sized: d.Sized, Selector: selector.OwnedBy(d.WorkloadKind, d.WorkloadName, ptr.Deref(d.Through, nil)...), Template: shapes.OfTemplate(d.Namespace, schedulingPart(d.Template))}
	for _, containers := range [][]corev1.Container{d.Template.Spec.InitContainers, d.Template.Spec.Containers} {
		for i := range containers {
			workload.Containers = append(workload.Containers, placement.NewContainer(&containers[i]))
		}
	}
	return workload, nil
}

func newReservation(r nodegroup.Reservation, workload placement.Workload) (*placement.ReservationSpec, error) {
	switch {
	case r.Pods < 0 || r.Pods > maxReservedPods:
		return nil, fmt.Errorf("it has %d Pods; the range is 0 to %d", r.Pods, maxReservedPods)
	case r.MinPods < 0 || r.MilliCPU < 0:
		return nil, fmt.Errorf("it has MinPods %d and MilliCPU %d; neither can be negative", r.MinPods, r.MilliCPU)
	case r.Memory < 0:
		return nil, fmt.Errorf("its Memory is %d; it cannot be negative", r.Memory)
	case r.SizeOnly && (r.Pods > 0 || len(r.Release) > 0):
		return nil, errors.New("it is SizeOnly, so it can neither hold room for Pods nor Release nodes")
	case r.Handover < 0 || r.Handover > maxHandover:
		return nil, fmt.Errorf("its Handover is %v; the range is 0 to %v", r.Handover, maxHandover)
	case math.IsNaN(r.Priority) || math.IsInf(r.Priority, 0):
		return nil, fmt.Errorf("its Priority is %v; it must be a finite number", r.Priority)
	}
	r.Release = slices.Clone(r.Release)
	return &placement.ReservationSpec{Workload: workload, Claim: r.Claim, Priority: r.Priority, MinPods: r.MinPods, MaySurge: r.MaySurge, SizeOnly: r.SizeOnly}, nil
}

func sameSelector(a, b *metav1.LabelSelector) bool {
	return maps.Equal(a.MatchLabels, b.MatchLabels) && slices.EqualFunc(a.MatchExpressions, b.MatchExpressions,
		func(x, y metav1.LabelSelectorRequirement) bool {
			return x.Key == y.Key && x.Operator == y.Operator && slices.Equal(x.Values, y.Values)
		})
}

// sameTerms compares all but the label selectors.
func sameTerms(a, b *placement.ReservationSpec) bool {
	return a.Template == b.Template && a.Selector.SameOwner(b.Selector) &&
		slices.Equal(a.Containers, b.Containers) && a.Pods == b.Pods && a.MilliCPU == b.MilliCPU && a.Memory == b.Memory && a.Sized == b.Sized && a.SizeOnly == b.SizeOnly &&
		slices.Equal(a.Release, b.Release) && a.Handover == b.Handover && a.Priority == b.Priority && a.MinPods == b.MinPods && a.MaySurge == b.MaySurge
}
