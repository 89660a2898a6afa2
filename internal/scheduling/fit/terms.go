package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// topologyRules are a pod's hard rules about other pods.
type topologyRules struct {
	id           string // of all its terms
	affinity     []term
	antiAffinity []term
	spread       []spreadRule
	invalid      bool // a selector does not parse, so the scheduler refuses the pod
}

// term counts some pods in each domain of a topology key.
type term struct {
	id   string // equal for terms that count the same
	key  string
	pods podFilter
}

type spreadRule struct {
	term
	maxSkew, minDomains        int
	honorAffinity, honorTaints bool
}

// podFilter matches the pods that all its selectors match.
type podFilter struct {
	selectors []podSelector
	// anchor is a label that every match has, or zero. It avoids trying each filter on each shape.
	anchor label
}

type podSelector struct {
	labels          labels.Selector
	namespaces      []string
	namespaceLabels labels.Selector // nil if only namespaces are meant
}

func requiredPodTerms(spec *corev1.PodSpec) (affinity, antiAffinity []corev1.PodAffinityTerm) {
	if spec.Affinity == nil {
		return nil, nil
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		affinity = a.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		antiAffinity = a.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return affinity, antiAffinity
}

func newTopologyRules(pod *corev1.Pod) *topologyRules {
	affinity, antiAffinity := requiredPodTerms(&pod.Spec)
	if len(affinity)+len(antiAffinity)+len(pod.Spec.TopologySpreadConstraints) == 0 {
		return nil
	}
	rules := &topologyRules{}
	for _, t := range affinity {
		// The scheduler counts only pods that match all of the affinity terms at once.
		rules.affinity = append(rules.affinity, rules.compile(pod.Namespace, t.TopologyKey, affinity...))
	}
	for _, t := range antiAffinity {
		rules.antiAffinity = append(rules.antiAffinity, rules.compile(pod.Namespace, t.TopologyKey, t))
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			rules.spread = append(rules.spread, rules.compileSpread(pod, c))
		}
	}
	if len(rules.affinity)+len(rules.antiAffinity)+len(rules.spread) == 0 {
		return nil
	}
	return rules
}

func (r *topologyRules) compileSpread(pod *corev1.Pod, c corev1.TopologySpreadConstraint) spreadRule {
	selector := c.LabelSelector.DeepCopy()
	narrow(selector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		selector = nil // Here the scheduler counts no pod for an empty selector.
	}
	return spreadRule{
		term:          r.compile(pod.Namespace, c.TopologyKey, corev1.PodAffinityTerm{LabelSelector: selector}),
		maxSkew:       int(c.MaxSkew),
		minDomains:    int(ptr.Deref(c.MinDomains, 1)),
		honorAffinity: ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
		honorTaints:   ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
	}
}

func (r *topologyRules) compile(namespace, key string, sources ...corev1.PodAffinityTerm) term {
	var id strings.Builder
	id.WriteString(key)
	var filter podFilter
	for _, source := range sources {
		selector := podSelector{labels: r.parse(source.LabelSelector), namespaces: source.Namespaces}
		if source.NamespaceSelector != nil {
			selector.namespaceLabels = r.parse(source.NamespaceSelector)
		} else if len(source.Namespaces) == 0 {
			selector.namespaces = []string{namespace}
		}
		fmt.Fprintf(&id, "|%t %q %q %v", selector.labels.Empty(), selector.labels, selector.namespaces, selector.namespaceLabels)
		filter.selectors = append(filter.selectors, selector)
	}
	filter.anchor = anchorOf(filter.selectors[0].labels)
	r.id += id.String()
	return term{id: id.String(), key: key, pods: filter}
}

func (r *topologyRules) parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		r.invalid = true
		return labels.Nothing()
	}
	return parsed
}

func anchorOf(selector labels.Selector) label {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if v, exact := selector.RequiresExactMatch(r.Key()); exact {
			return label{r.Key(), v}
		}
	}
	return label{}
}

func (f *podFilter) matches(shape *Shape, cluster *Cluster) bool {
	for _, s := range f.selectors {
		if !s.labels.Matches(labels.Set(shape.labels)) {
			return false
		}
		if !slices.Contains(s.namespaces, shape.namespace) &&
			(s.namespaceLabels == nil || !s.namespaceLabels.Matches(cluster.namespaceLabels(shape.namespace))) {
			return false
		}
	}
	return true
}
