//go:build controlplane

package main

import (
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
)

const (
	// coreSeconds is the mean work of a request: a pod of 500m serves 100 a second.
	coreSeconds = 0.005
	// unsizedCores is what a pod without a request gets.
	unsizedCores = 0.5
	// workingSet is the memory that each pod uses.
	workingSet = 100 << 20
	// giveUpSeconds is the latency of a request to a pod that cannot keep up.
	giveUpSeconds = 2.0
)

// service stands in for the programs in the pods, which a fake kubelet cannot run.
// Each ready pod is an M/M/1 queue with an equal share of its app's load, and works
// at the speed of the CPU that its status says it has. It exports the metrics of a
// service mesh, a gateway and cAdvisor.
type service struct {
	address string
	pods    corelisters.PodLister
	latency *prometheus.HistogramVec
	cpu     *prometheus.CounterVec
	gateway gateway
	memory  *prometheus.GaugeVec
	// backlog stands in for a broker's exporter.
	backlog *prometheus.GaugeVec

	mu     sync.Mutex
	load   map[string]float64
	served time.Time
	// draw steps through (0, 1) by the golden ratio, which samples a distribution without the noise of chance.
	draw float64
	// owed is each pod's fraction of a request that is left from the last scrape.
	owed map[string]float64
}

func startService(t *testing.T) *service {
	s := &service{
		latency: prometheus.NewHistogramVec(
			prometheus.HistogramOpts{Name: "latency_ms", Buckets: prometheus.ExponentialBucketsRange(1, 3000, 80)},
			[]string{"namespace", "deployment"}),
		cpu: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "container_cpu_usage_seconds_total"},
			[]string{"namespace", "pod", "container"}),
		memory: prometheus.NewGaugeVec(
			prometheus.GaugeOpts{Name: "container_memory_working_set_bytes"},
			[]string{"namespace", "pod", "container"}),
		backlog: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "queue_messages"}, []string{"queue"}),
		load:    map[string]float64{}, owed: map[string]float64{}, served: time.Now(),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.latency, s.cpu, s.memory, s.backlog)
	s.gateway = newGateway(registry)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, s.serveUntil(time.Now()))
		metrics.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.address = server.Listener.Addr().String()
	return s
}

func (s *service) runOn(t *testing.T, client kubernetes.Interface) {
	factory := informers.NewSharedInformerFactory(client, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = factory.Core().V1().Pods().Lister()
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
}

func (s *service) setLoad(app string, requestsPerSecond float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load[app] = requestsPerSecond
}

func (s *service) serveUntil(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	seconds := max(now.Sub(s.served).Seconds(), 0)
	s.served = now
	for app, load := range s.load {
		pods, err := s.readyPods(app)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			s.serve(app, pod, load/float64(len(pods)), seconds)
		}
	}
	return nil
}

func (s *service) serve(app string, pod *corev1.Pod, load, seconds float64) {
	capacity := coresOf(pod) / coreSeconds
	s.cpu.WithLabelValues(pod.Namespace, pod.Name, "app").Add(min(load, capacity) * coreSeconds * seconds)
	s.memory.WithLabelValues(pod.Namespace, pod.Name, "app").Set(workingSet)
	histogram := s.latency.WithLabelValues(pod.Namespace, app)
	for s.owed[pod.Name] += load * seconds; s.owed[pod.Name] >= 1; s.owed[pod.Name]-- {
		_, s.draw = math.Modf(s.draw + math.Phi)
		latency := giveUpSeconds
		if load < capacity {
			latency = min(latency, -math.Log(1-s.draw)/(capacity-load))
		}
		histogram.Observe(1000 * latency)
		s.gateway.observe(pod.Namespace, app, latency)
	}
}

func (s *service) readyPods(app string) ([]*corev1.Pod, error) {
	pods, err := s.pods.List(labels.SelectorFromSet(labels.Set{"app": app}))
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}), err
}

func coresOf(pod *corev1.Pod) float64 {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Resources != nil && !status.Resources.Requests.Cpu().IsZero() {
			return float64(status.Resources.Requests.Cpu().MilliValue()) / 1000
		}
	}
	return unsizedCores
}
