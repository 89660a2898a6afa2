package preset

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/trimtab-go/trimtab/internal/plumbing/podname"
	"github.com/trimtab-go/trimtab/kpi"
)

// Target is a workload with the names under which its requests may be counted.
type Target struct {
	kpi.Workload
	// Pods are those that served within the range. One with a usual name for its workload's
	// kind is found without being listed, also long after it has gone.
	Pods     []string
	Services []Service
	Routes   []Route

	// jobs are the values of the label job that OpenTelemetry's target_info gives the workload.
	jobs []string
}

// Service is one that selects the workload's pods.
type Service struct {
	Name string
	// Ports holds the number and the name of each port. It is empty if they are not known.
	Ports []string
}

// RouteKind is a kind of object that leads a gateway's requests to Services.
type RouteKind string

// The kinds of route whose names appear in series.
const (
	HTTPRoute    RouteKind = "HTTPRoute"
	GRPCRoute    RouteKind = "GRPCRoute"
	IngressRoute RouteKind = "IngressRoute"
)

// Route is one rule of a route in the workload's namespace, which leads to one of its Services.
type Route struct {
	Kind RouteKind
	Name string
	// Rule is the rule's index, or EveryRule.
	Rule int
	// Match is the text of an IngressRoute's rule.
	Match string
}

// EveryRule stands for all of a route's rules, where they could not be read.
const EveryRule = -1

// podSuffixes match what a controller adds to its own name for a pod.
var podSuffixes = map[string]string{
	"Deployment":  podname.OfDeployment,
	"ReplicaSet":  podname.OfReplicaSet,
	"StatefulSet": podname.OfStatefulSet,
}

var podSuffixPatterns = func() map[string]*regexp.Regexp {
	compiled := map[string]*regexp.Regexp{}
	for kind, suffix := range podSuffixes {
		compiled[kind] = regexp.MustCompile("^" + suffix + "$")
	}
	return compiled
}()

// byPod selects what was scraped from the pods themselves.
func (t Target) byPod() selector {
	var patterns []string
	usual := podSuffixPatterns[t.Kind]
	if usual != nil {
		patterns = append(patterns, literal(t.Name)+podSuffixes[t.Kind])
	}
	for _, pod := range t.Pods {
		if suffix, named := strings.CutPrefix(pod, t.Name); usual == nil || !named || !usual.MatchString(suffix) {
			patterns = append(patterns, literal(pod))
		}
	}
	return match(is("namespace", t.Namespace), matches("pod", patterns))
}

// scraped selects an application's own series. A scrape through a Service may add no label for the pod.
func (t Target) scraped() []selector {
	return []selector{t.byPod(), match(is("namespace", t.Namespace), matches("service", t.serviceNames()), `pod=""`)}
}

// byKind selects by a label that is named after the workload's kind. Only Kubernetes' own kinds have one.
func (t Target) byKind(namespaceLabel, labelFormat string) selector {
	if _, known := podSuffixes[t.Kind]; !known {
		return selector{}
	}
	return match(is(namespaceLabel, t.Namespace), is(fmt.Sprintf(labelFormat, strings.ToLower(t.Kind)), t.Name))
}

// byResource selects by OpenTelemetry's attributes of a Kubernetes resource.
func (t Target) byResource() selector {
	if byKind := t.byKind("k8s_namespace_name", "k8s_%s_name"); byKind.applies() {
		return byKind
	}
	return match(is("k8s_namespace_name", t.Namespace), matches("k8s_pod_name", literals(t.Pods)))
}

// byTargetInfo selects by those attributes where only target_info has them.
func (t Target) byTargetInfo() selector {
	if !t.byResource().applies() {
		return selector{}
	}
	// The join alone would do, but it would read every service's series.
	s := match(matches("job", literals(t.jobs)))
	s.join = " and on (job, instance) " + targetInfo(t.byResource())
	return s
}

// byBareJob selects a job that has the workload's name, less what is known to run in another namespace.
func (t Target) byBareJob() selector {
	hereOrUnsaid := []string{literal(t.Namespace), ""}
	s := match(is("job", t.Name), matches("namespace", hereOrUnsaid), matches("k8s_namespace_name", hereOrUnsaid))
	s.join = " unless on (job, instance) " + targetInfo(match(is("job", t.Name), `k8s_namespace_name!=""`, "k8s_namespace_name!="+strconv.Quote(t.Namespace)))
	return s
}

// targetInfo looks back over the longest range, so that it still knows a pod that has just gone.
func targetInfo(s selector) string {
	return "last_over_time(" + s.of("target_info") + "[" + duration(LongestRange) + "])"
}

func (t Target) serviceNames() []string {
	var patterns []string
	for _, service := range t.Services {
		patterns = append(patterns, literal(service.Name))
	}
	return patterns
}

// traefikServices returns patterns for the names that Traefik gives its own services.
func (t Target) traefikServices() []string {
	var patterns []string
	for _, service := range t.Services {
		// Any port's name would also let the Service web match web-admin.
		name, ports := traefikName(t.Namespace, service.Name), "[0-9]+|https?"
		if len(service.Ports) > 0 {
			ports = strings.Join(literals(service.Ports), "|")
		}
		patterns = append(patterns, name+"-("+ports+")@kubernetes(crd|gateway)?", ".+-svc-"+name+"-[0-9]+@kubernetesgateway")
	}
	for _, route := range t.Routes {
		if route.Kind != IngressRoute {
			continue
		}
		hash := "[0-9a-f]{20}"
		if route.Rule != EveryRule {
			sum := sha256.Sum256([]byte(route.Match))
			hash = hex.EncodeToString(sum[:10])
		}
		patterns = append(patterns, traefikName(t.Namespace, route.Name)+"-"+hash+"@kubernetescrd")
	}
	return patterns
}

// traefikName joins the letters and digits of two names with single hyphens, and so needs no escaping.
func traefikName(namespace, name string) string {
	return strings.Join(strings.FieldsFunc(namespace+"-"+name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }), "-")
}

// envoyClusters returns patterns for the cluster that Envoy Gateway makes of each rule.
func (t Target) envoyClusters() []string {
	var patterns []string
	for _, route := range t.Routes {
		if route.Kind == IngressRoute {
			continue
		}
		rule := "[0-9]+"
		if route.Rule != EveryRule {
			rule = strconv.Itoa(route.Rule)
		}
		patterns = append(patterns, literal(strings.ToLower(string(route.Kind))+"/"+t.Namespace+"/"+route.Name)+"/rule/"+rule+"(/.*)?")
	}
	return patterns
}
