package census

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// label indexes classes. With no key it stands for the whole namespace.
type label struct{ namespace, key, value string }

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

// Namespace is where the selector looks.
func (s Selector) Namespace() string { return s.namespace }

// Matches reports whether the selector would pick a pod of its namespace that has these labels.
func (s Selector) Matches(podLabels map[string]string) bool {
	return s.match != nil && s.match.Matches(labels.Set(podLabels))
}

// Select yields the classes that a selector picks, oldest first.
func (c *Census) Select(selector Selector) iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		if selector.match == nil {
			return
		}
		candidates := c.byLabel[label{namespace: selector.namespace}]
		for _, key := range selector.required {
			if list := c.byLabel[key]; len(list) < len(candidates) {
				candidates = list
			}
		}
		for _, class := range candidates {
			if selector.Matches(class.Labels) && !yield(class) {
				return
			}
		}
	}
}
