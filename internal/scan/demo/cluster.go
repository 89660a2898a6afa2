// Package demo generates a cluster and ten days of its history, for a scan that needs no set-up.
package demo

import (
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// Shop is how many workloads the demo has. A larger cluster repeats them.
	Shop = 12

	steps = 10 * past.Day
	// Each node has 4 cores and 8 GiB. Today's autoscaler keeps its nodes' requests at about this share of that.
	nodeType   = "g6-standard-4"
	nodeCores  = 4
	nodeMemory = 7856 << 20
	nodeShare  = 0.72
)

// service describes a workload. Its load follows the day and the week, up to peak requests a second.
type service struct {
	namespace, name string
	// milliCPU and memoryMiB are each pod's requests, and usedMiB its working set.
	milliCPU, memoryMiB, usedMiB float64
	// It has least replicas, or up to most if an HPA keeps its CPU at percent.
	least, most, percent int32
	peak                 float64
	// cost is the CPU seconds of a request.
	cost float64
	// timed is true if Istio counts its requests.
	timed bool
	// scratch gives its pods an emptyDir, and budget gives it one that allows no disruption.
	scratch, budget bool

	load     []float64
	replicas []int32
}

func shop() [Shop]service {
	return [Shop]service{
		{namespace: "shop", name: "web", milliCPU: 1000, memoryMiB: 1024, usedMiB: 520, least: 4, most: 20, percent: 60, peak: 600, cost: 0.012, timed: true},
		{namespace: "shop", name: "api", milliCPU: 1000, memoryMiB: 1536, usedMiB: 900, least: 10, peak: 450, cost: 0.014, timed: true},
		{namespace: "shop", name: "search", milliCPU: 1000, memoryMiB: 2048, usedMiB: 1500, least: 6, peak: 120, cost: 0.03, timed: true},
		{namespace: "shop", name: "cart", milliCPU: 500, memoryMiB: 512, usedMiB: 260, least: 2, most: 10, percent: 70, peak: 200, cost: 0.01},
		{namespace: "shop", name: "checkout", milliCPU: 500, memoryMiB: 1024, usedMiB: 380, least: 3, most: 8, percent: 70, peak: 40, cost: 0.01, timed: true},
		{namespace: "shop", name: "images", milliCPU: 500, memoryMiB: 1024, usedMiB: 700, least: 2, peak: 30, cost: 0.02, scratch: true},
		{namespace: "shop", name: "sessions", milliCPU: 500, memoryMiB: 2048, usedMiB: 1700, least: 1, peak: 500, cost: 0.0004, budget: true},
		{namespace: "office", name: "admin", milliCPU: 500, memoryMiB: 1024, usedMiB: 300, least: 2, peak: 3, cost: 0.03},
		{namespace: "office", name: "mailer", milliCPU: 500, memoryMiB: 512, usedMiB: 420, least: 1, most: 6, percent: 80, peak: 20, cost: 0.07},
		{namespace: "office", name: "reports", milliCPU: 1000, memoryMiB: 2048, usedMiB: 1100, least: 2, peak: 2, cost: 0.5},
		{namespace: "office", name: "importer", milliCPU: 250, memoryMiB: 512, usedMiB: 580, least: 2, peak: 10, cost: 0.06},
		{namespace: "office", name: "wiki", milliCPU: 250, memoryMiB: 512, usedMiB: 430, least: 1, peak: 5, cost: 0.05},
	}
}

// New returns the input of a scan of so many workloads. The same number always gives the same cluster.
func New(workloads int) (scan.Input, *fake.Cluster) {
	table := prices.BuiltIn()
	cloud := fake.NewLKE(fake.LKEOptions{Plans: table.Plans})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	h := &history{end: cluster.Clock().Now().Add(15 * time.Hour), byName: map[string]*service{}}
	for i := range workloads {
		s := shop()[i%Shop]
		if i >= Shop {
			s.namespace = fmt.Sprint(s.namespace, "-", i/Shop)
		}
		s.generate(uint64(i), h)
		h.services, h.byName[s.namespace+"/"+s.name] = append(h.services, &s), &s
		s.addTo(cluster)
	}
	h.countNodes()
	cloud.AddPool(pool.Spec{Type: nodeType, Count: h.nodes[steps-1]})
	agent := fake.DaemonSet("calico-node", "250m", "100Mi")
	agent.Namespace = metav1.NamespaceSystem
	cluster.Add(agent)
	cluster.Step()
	for _, node := range cluster.Nodes() {
		h.nodeNames = append(h.nodeNames, node.Name)
	}
	return scan.Input{Cluster: preset.Locator{Client: cluster.Client()}, Source: h, Prices: table, Now: h.end, Generated: true}, cluster
}

func (s *service) addTo(cluster *fake.Cluster) {
	deployment := fake.Deployment(s.name, s.replicas[steps-1], fmt.Sprint(s.milliCPU, "m"), fmt.Sprint(s.memoryMiB, "Mi"))
	if deployment.Namespace = s.namespace; s.scratch {
		deployment.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	if cluster.Add(deployment); s.budget {
		budget := fake.Budget(s.name, s.least)
		budget.Namespace = s.namespace
		cluster.Add(budget)
	}
	if s.percent > 0 {
		cluster.Add(HPA(s.namespace, s.name, s.least, s.most, s.percent))
	}
}

// HPA returns one that keeps the CPU of the Deployment of its name at a percentage.
func HPA(namespace, name string, least, most, percent int32) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
			MinReplicas:    &least, MaxReplicas: most,
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
			}}},
		},
	}
}

// countNodes follows the requests up at once, and down after two hours.
func (h *history) countNodes() {
	needed := make([]int, steps)
	for step := range steps {
		cores, memory := h.requested(step)
		needed[step] = int(math.Ceil(max(cores/nodeCores, memory/nodeMemory) / nodeShare))
		h.nodes = append(h.nodes, slices.Max(needed[max(step-2*past.Hour, 0):step+1]))
	}
}
