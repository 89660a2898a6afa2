package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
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
	// others is nil unless the term is an anti-affinity against all but the pod's own kind.
	others *others
}

// others restates a term such as "tier = web, app notin (shop)" as the pods of "tier = web" less those of
// "tier = web, app = shop". Workloads that each want nodes to themselves then share one counter and have
// one small one each. Otherwise every one of their pods would count in every other workload's counter.
type others struct {
	all term
	// label is the key that tells the kinds apart, and except has a term for each of its values that is left out.
	label  string
	values []string
	except []term
}

type spreadRule struct {
	term
	maxSkew, minDomains        int
	honorAffinity, honorTaints bool
}

// podFilter matches the pods that all its selectors match.
type podFilter struct {
	selectors []podSelector
	// anchors are labels that every match has. They avoid trying each filter on each shape.
	anchors []label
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
		rules.antiAffinity = append(rules.antiAffinity, rules.compileAntiAffinity(pod, t))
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

func (r *topologyRules) compileAntiAffinity(pod *corev1.Pod, source corev1.PodAffinityTerm) term {
	whole := r.compile(pod.Namespace, source.TopologyKey, source)
	if source.LabelSelector == nil || r.invalid {
		return whole
	}
	expressions := source.LabelSelector.MatchExpressions
	i := slices.IndexFunc(expressions, func(e metav1.LabelSelectorRequirement) bool {
		return e.Operator == metav1.LabelSelectorOpNotIn && slices.Contains(e.Values, pod.Labels[e.Key])
	})
	if i < 0 {
		return whole
	}
	with := func(instead ...metav1.LabelSelectorRequirement) term {
		changed := source
		changed.LabelSelector = &metav1.LabelSelector{
			MatchLabels: source.LabelSelector.MatchLabels, MatchExpressions: slices.Concat(expressions[:i], instead, expressions[i+1:]),
		}
		return r.compile(pod.Namespace, source.TopologyKey, changed)
	}
	o := &others{all: with(), label: expressions[i].Key, values: slices.Compact(slices.Sorted(slices.Values(expressions[i].Values)))}
	for _, value := range o.values {
		o.except = append(o.except, with(metav1.LabelSelectorRequirement{Key: o.label, Operator: metav1.LabelSelectorOpIn, Values: []string{value}}))
	}
	whole.others = o
	return whole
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
	filter.anchors = filter.selectors[0].anchors()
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

// inNamespace lets a namespace be indexed like a label. No real label has its key.
func inNamespace(name string) label { return label{"/namespace", name} }

func (s *podSelector) anchors() (anchors []label) {
	requirements, _ := s.labels.Requirements()
	for _, r := range requirements {
		if op, values := r.Operator(), r.ValuesUnsorted(); len(values) == 1 && (op == selection.Equals || op == selection.In) {
			anchors = append(anchors, label{r.Key(), values[0]})
		}
	}
	if len(s.namespaces) == 1 && s.namespaceLabels == nil {
		anchors = append(anchors, inNamespace(s.namespaces[0]))
	}
	return anchors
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
