package census

import (
	"iter"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// label indexes classes. With no key it stands for the whole namespace.
type label struct{ namespace, key, value string }

type labelIndex map[label][]*Class

func (c *Class) labelKeys(yield func(label) bool) {
	if !yield(label{namespace: c.Namespace}) {
		return
	}
	for key, value := range c.Labels {
		if key != "" && !yield(label{c.Namespace, key, value}) {
			return
		}
	}
}

// Selector picks pods in one namespace. The zero value picks none.
type Selector struct {
	namespace string
	required  []label
	match     labels.Selector
	// owners are empty unless only one workload's pods are picked.
	owners []nodegroup.Owner
}

// NewSelector parses a label selector. A nil one picks no pods, and an empty one all.
func NewSelector(namespace string, selector *metav1.LabelSelector) (Selector, error) {
	if selector == nil {
		return Selector{}, nil
	}
	match, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Selector{}, err
	}
	parsed := Selector{namespace: namespace, match: match}
	for key, value := range selector.MatchLabels {
		parsed.required = append(parsed.required, label{namespace, key, value})
	}
	return parsed, nil
}

// OwnedBy narrows a selector to the pods of one workload, and of the objects through which it
// owns some. With an empty kind it picks any owner's.
func (s Selector) OwnedBy(kind, name string, through ...nodegroup.Owner) Selector {
	if s.owners = nil; kind != "" {
		s.owners = append([]nodegroup.Owner{{Kind: kind, Name: name}}, through...)
	}
	return s
}

// SameOwner reports whether two selectors are narrowed alike.
func (s Selector) SameOwner(other Selector) bool { return slices.Equal(s.owners, other.owners) }

func (s Selector) owns(class *Class) bool {
	return len(s.owners) == 0 || slices.ContainsFunc(s.owners, class.isOwnedBy)
}

// isOwnedBy knows a Deployment's ReplicaSets by their names, which are its own and then the pods' template hash.
// So "web-canary-5d4f" with the hash 5d4f is not one of web's. A name that would be too long is cut short.
func (c *Class) isOwnedBy(owner nodegroup.Owner) bool {
	if owner.Kind != "Deployment" || c.controllerKind != "ReplicaSet" {
		return c.controllerKind == owner.Kind && c.controllerName == owner.Name
	}
	hash := c.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	name := owner.Name[:min(len(owner.Name), max(validation.DNS1123SubdomainMaxLength-len(hash)-1, 0))]
	rest, named := strings.CutPrefix(c.controllerName, name)
	return named && strings.HasPrefix(rest, "-") && rest[1:] == hash
}

// Namespace is where the selector looks.
func (s Selector) Namespace() string { return s.namespace }

// Matches reports whether the selector would pick a pod of its namespace that has these labels.
func (s Selector) Matches(podLabels map[string]string) bool {
	return s.match != nil && s.match.Matches(labels.Set(podLabels))
}

// Select yields the classes that a selector picks, oldest first.
func (c *Census) Select(selector Selector) iter.Seq[*Class] { return c.byLabel.pick(selector) }

func (x labelIndex) pick(selector Selector) iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		if selector.match == nil {
			return
		}
		candidates := x[label{namespace: selector.namespace}]
		for _, key := range selector.required {
			if list := x[key]; len(list) < len(candidates) {
				candidates = list
			}
		}
		for _, class := range candidates {
			if selector.owns(class) && selector.Matches(class.Labels) && !yield(class) {
				return
			}
		}
	}
}
