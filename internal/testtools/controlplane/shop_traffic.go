package controlplane

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// shopPodLoad is the most requests a second that one of web's pods serves quickly.
const shopPodLoad = 35

// The shares of requests that take at most each number of milliseconds.
var (
	quickShares = map[string]float64{"50": 0.6, "100": 0.9, "250": 0.99, "500": 1, "+Inf": 1}
	slowShares  = map[string]float64{"50": 0.1, "100": 0.3, "250": 0.7, "500": 1, "+Inf": 1}
)

// istioShares returns web's counters, and the share of its requests that each counts.
func istioShares(buckets map[string]float64) map[string]float64 {
	const web = `reporter="destination",destination_workload_namespace="default",destination_workload="web"`
	shares := map[string]float64{`istio_requests_total{` + web + `,response_code="200"}`: 1}
	for bound, share := range buckets {
		shares[fmt.Sprintf("istio_request_duration_milliseconds_bucket{%s,le=%q}", web, bound)] = share
	}
	return shares
}

// shopTraffic carries web's series on from where the history ends. Its requests are slow while it has too few ready pods.
type shopTraffic struct {
	client kubernetes.Interface

	mu       sync.Mutex
	load     float64
	scraped  time.Time
	counters map[string]float64
}

// SetLoad sets web's requests a second. It needs a pod for each 35.
func (s *Shop) SetLoad(load float64) {
	s.traffic.mu.Lock()
	defer s.traffic.mu.Unlock()
	s.traffic.load = load
}

// serve returns the host:port to scrape.
func (s *shopTraffic) serve(t testing.TB) string {
	s.scraped = time.Now()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (s *shopTraffic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web, err := s.client.AppsV1().Deployments(metav1.NamespaceDefault).Get(r.Context(), "web", metav1.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	buckets := quickShares
	if s.load > shopPodLoad*float64(web.Status.ReadyReplicas) {
		buckets = slowShares
	}
	now := time.Now()
	requests := s.load * now.Sub(s.scraped).Seconds()
	s.scraped = now
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for series, share := range istioShares(buckets) {
		s.counters[series] += share * requests
		// Empty labels keep Prometheus from adding its own, which would begin another series.
		fmt.Fprintf(w, "%s %g\n", strings.Replace(series, "}", `,job="",instance=""}`, 1), s.counters[series])
	}
}
