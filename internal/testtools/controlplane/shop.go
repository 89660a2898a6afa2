package controlplane

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// Shop is a small team's cluster before Trimtab, with a day of history in Prometheus. Its Deployments are in the default namespace:
//
//   - web has an HPA for 2 to 8 replicas at 60% of 500m, and Istio's series. It has 4 replicas now, and had 2 at night. Its traffic goes on.
//   - worker has an HPA for 1 to 5 replicas at 70%, and 2 replicas.
//   - cache has 2 replicas that request far more than they use.
//
// Its one pool has 7 nodes of g6-standard-2, and had one fewer for half of the day. Nothing serves the metrics API, so the HPAs do not act.
type Shop struct {
	*ControlPlane
	LKE        *LKE
	Pool       pool.Pool
	Prometheus *Prometheus

	traffic *shopTraffic
}

const (
	shopNodes            = 7
	shopPast, shopScrape = 26 * time.Hour, time.Minute

	shopHPA = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s, namespace: default}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  minReplicas: %d
  maxReplicas: %d
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: %d}}}]
`
)

// StartShop returns once every pod is ready.
func StartShop(t testing.TB) *Shop {
	t.Helper()
	s := &Shop{ControlPlane: Start(t)}
	s.LKE = s.StartLKE(t, fake.LKEOptions{BootTime: 2 * time.Second, ClusterID: 4242, Token: "0123abcd"})
	s.Pool = s.LKE.AddPool(pool.Spec{Type: "g6-standard-2", Count: shopNodes})
	workloads := shopWorkloads()
	for _, w := range workloads {
		deployment := fake.Deployment(w.name, int32(w.replicas(0)), fmt.Sprint(w.cores), fmt.Sprint(w.memoryMiB, "Mi"))
		_, err := s.Client.AppsV1().Deployments(metav1.NamespaceDefault).Create(t.Context(), deployment, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	s.Apply(t, fmt.Sprintf(shopHPA, "web", 2, 8, 60)+fmt.Sprintf(shopHPA, "worker", 1, 5, 70))
	history, counters := s.history(workloads)
	s.traffic = &shopTraffic{client: s.Client, load: shopLoad(0), counters: counters}
	s.Prometheus = StartPrometheus(t, s.traffic.serve(t))
	s.Prometheus.Backfill(t, history)
	await(t, "the shop's pods", func(ctx context.Context) error {
		list, err := s.Client.AppsV1().Deployments(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			if each := &list.Items[i]; each.Status.ReadyReplicas != *each.Spec.Replicas {
				err = fmt.Errorf("%s has %d ready", each.Name, each.Status.ReadyReplicas)
			}
		}
		return err
	})
	return s
}

type shopWorkload struct {
	name               string
	cores              float64
	memoryMiB, usedMiB int
	// replicas and used, the cores of all the pods, are by the time before now.
	replicas func(age time.Duration) int
	used     func(age time.Duration) float64
}

// shopLoad is web's requests a second. Its peak is now.
func shopLoad(age time.Duration) float64 { return 70 + 45*math.Cos(age.Hours()*math.Pi/12) }

func shopWorkloads() []shopWorkload {
	two := func(time.Duration) int { return 2 }
	webUse := func(age time.Duration) float64 { return shopLoad(age) / 100 }
	return []shopWorkload{
		{"web", 0.5, 512, 200, func(age time.Duration) int { return max(int(math.Ceil(webUse(age)/0.3)), 2) }, webUse},
		{"worker", 0.5, 512, 400, two, func(time.Duration) float64 { return 0.6 }},
		{"cache", 1.5, 2048, 300, two, func(time.Duration) float64 { return 0.2 }},
	}
}

// history returns the series of kube-state-metrics, cAdvisor and Istio. Istio's counters are reset once.
// It also returns the last value of each counter.
func (s *Shop) history(workloads []shopWorkload) (lines []string, counters map[string]float64) {
	now, counters := time.Now(), map[string]float64{}
	for age := shopPast; age >= 0; age -= shopScrape {
		gauge := func(value float64, series string, args ...any) {
			lines = append(lines, fmt.Sprintf("%s %g %d", fmt.Sprintf(series, args...), value, now.Add(-age).Unix()))
		}
		counter := func(rate float64, series string, args ...any) {
			name := fmt.Sprintf(series, args...)
			if age == shopPast/2 && strings.HasPrefix(name, "istio") {
				counters[name] = 0
			}
			counters[name] += rate * shopScrape.Seconds()
			gauge(counters[name], "%s", name)
		}
		for i, machine := range s.LKE.Machines() {
			name := machine.Name
			if i == 0 && age >= 18*time.Hour {
				name += "0" // The node that went for the night was another machine.
			}
			if i > 0 || age < 6*time.Hour || age >= 18*time.Hour {
				gauge(2, `kube_node_status_capacity{node=%q,resource="cpu"}`, name)
				gauge(4.1e9, `kube_node_status_capacity{node=%q,resource="memory"}`, name)
			}
		}
		for _, w := range workloads {
			replicas := w.replicas(age)
			gauge(float64(replicas), `kube_deployment_spec_replicas{namespace="default",deployment=%q}`, w.name)
			for i := range replicas {
				pod := fmt.Sprintf(`namespace="default",pod="%s-5d8b9c7f64-xxxx%c"`, w.name, "bcdfghjk"[i])
				gauge(1, `kube_pod_status_phase{%s,phase="Running"}`, pod)
				gauge(w.cores, `kube_pod_container_resource_requests{%s,container="app",resource="cpu"}`, pod)
				gauge(float64(w.usedMiB<<20), `container_memory_working_set_bytes{%s,container="app"}`, pod)
				counter(w.used(age)/float64(replicas), `container_cpu_usage_seconds_total{%s,container="app"}`, pod)
			}
		}
		for series, share := range istioShares(quickShares) {
			counter(share*shopLoad(age), "%s", series)
		}
	}
	return lines, counters
}

// Reader returns the kubeconfig of an account that may get and list everything. Requests has what it asks for.
func (cp *ControlPlane) Reader(t testing.TB) (kubeconfig string) {
	t.Helper()
	const name, user = "reader", "system:serviceaccount:default:reader"
	cp.Kubectl(t, "create", "serviceaccount", name)
	cp.Kubectl(t, "create", "clusterrole", name, "--verb=get,list", "--resource=*.*")
	cp.Kubectl(t, "create", "clusterrolebinding", name, "--clusterrole="+name, "--serviceaccount=default:"+name)
	token, err := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	await(t, "the roles of "+user, func(ctx context.Context) error { return cp.mayListPods(ctx, user) })
	kubeconfig = cp.writeKubeconfig(t, token.Status.Token)
	cp.users.Store(kubeconfig, user)
	return kubeconfig
}
