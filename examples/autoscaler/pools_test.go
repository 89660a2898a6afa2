//go:build controlplane

package main

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

// addSystemPods runs pods like those that LKE puts in kube-system. Each of the three that have a
// single replica starts on a node of its own, so that together they would hold all the nodes.
func (env *testEnv) addSystemPods(t *testing.T, nodes []string) {
	apps := env.Client.AppsV1()
	for _, name := range []string{"calico-node", "kube-proxy", "csi-linode-node"} {
		daemons := fake.DaemonSet(name, "80m", "")
		daemons.Namespace = metav1.NamespaceSystem
		_, err := apps.DaemonSets(daemons.Namespace).Create(t.Context(), daemons, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	startOn := func(node string, spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}},
		}}
	}
	for i, name := range []string{"calico-kube-controllers", "coredns-autoscaler", "coredns"} {
		deployment := fake.Deployment(name, 1, "20m", "")
		if deployment.Namespace = metav1.NamespaceSystem; name == "coredns" {
			deployment.Spec.Replicas = new(int32(2))
		} else {
			startOn(nodes[i], &deployment.Spec.Template.Spec)
		}
		env.deploy(t, deployment)
	}
	csi := fake.StatefulSet("csi-linode-controller", 1, "", "")
	csi.Namespace = metav1.NamespaceSystem
	spec := &csi.Spec.Template.Spec
	spec.Volumes = []corev1.Volume{{Name: "socket-dir", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	spec.Tolerations = []corev1.Toleration{
		{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	}
	startOn(nodes[2], spec)
	_, err := apps.StatefulSets(csi.Namespace).Create(t.Context(), csi, metav1.CreateOptions{})
	require.NoError(t, err)
}

// awaitSystemPods waits until all are ready, on machines that exist, and returns the nodes of each app.
func (env *testEnv) awaitSystemPods(t *testing.T) (nodes map[string][]string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		pods, err := env.Client.CoreV1().Pods(metav1.NamespaceSystem).List(env.owner.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		machines := env.cloud.Machines()
		nodes = map[string][]string{}
		for _, pod := range pods.Items {
			exists := slices.ContainsFunc(machines, func(m fake.Machine) bool { return m.Name == pod.Spec.NodeName })
			if exists && pod.DeletionTimestamp == nil && hasCondition(&pod, corev1.PodReady, corev1.ConditionTrue) {
				nodes[pod.Labels["app"]] = append(nodes[pod.Labels["app"]], pod.Spec.NodeName)
			}
		}
		for app, want := range map[string]int{
			"calico-kube-controllers": 1, "coredns-autoscaler": 1, "coredns": 2, "csi-linode-controller": 1,
			"calico-node": len(machines), "kube-proxy": len(machines), "csi-linode-node": len(machines),
		} {
			assert.Len(t, nodes[app], want, app)
		}
	})
	return nodes
}

func (env *testEnv) awaitCounts(t *testing.T, want ...int) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		var counts []int
		for _, p := range env.cloud.Pools() {
			counts = append(counts, p.Count)
		}
		assert.Equal(t, want, counts, "%+v", env.status(t).Nodes)
	})
}

func TestAdoptedPoolsGoDownAndUpAgain(t *testing.T) {
	t.Parallel()
	controlplane.Build(t, "./examples/autoscaler")
	env := &testEnv{ControlPlane: controlplane.Start(t), owner: t}
	env.cloud = env.StartLKE(t, fake.LKEOptions{BootTime: 2 * time.Second})
	taint := corev1.Taint{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule}
	general := env.cloud.AddPool(pool.Spec{Type: small, Count: 3})
	batch := env.cloud.AddPool(pool.Spec{Type: small, Count: 3, Taints: []corev1.Taint{taint}})
	env.cloudConfig, env.kubeconfig = env.cloud.CloudConfigFile(t, "adopt-pools = all\n"), env.Deploy(t, "autoscaler")

	web, jobs := fake.Deployment("web", 3, "1200m", ""), fake.Deployment("jobs", 3, "1200m", "")
	jobs.Spec.Template.Spec.NodeSelector = map[string]string{"lke.linode.com/pool-id": strconv.Itoa(batch.ID)}
	jobs.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: taint.Key, Value: taint.Value}}
	env.deploy(t, web)
	env.deploy(t, jobs)
	env.awaitReady(t, "web", 3)
	env.awaitReady(t, "jobs", 3)
	var nodes []string
	for _, machine := range env.cloud.Machines()[:3] {
		nodes = append(nodes, machine.Name)
	}
	env.addSystemPods(t, nodes)
	placed := env.awaitSystemPods(t)
	require.Equal(t, nodes, slices.Concat(placed["calico-kube-controllers"], placed["coredns-autoscaler"], placed["csi-linode-controller"]))

	env.run(append([]string{"--blocking-system-pod-distruption-timeout=1s"}, shortWaits...)...).awaitScans(t, 10)
	env.awaitCounts(t, 3, 3)

	env.scale(t, "web", 1)
	env.scale(t, "jobs", 0)
	env.awaitCounts(t, 1, 1)
	env.awaitSystemPods(t)
	env.awaitReady(t, "web", 1)

	env.scale(t, "web", 3)
	env.scale(t, "jobs", 3)
	env.awaitReady(t, "web", 3)
	env.awaitReady(t, "jobs", 3)
	env.awaitSystemPods(t)
	pools := env.cloud.Pools()
	require.Len(t, pools, 2)
	assert.Equal(t, []pool.Spec{general.Spec, batch.Spec}, []pool.Spec{pools[0].Spec, pools[1].Spec})
	assert.Equal(t, 4, env.cloud.Requests(fake.LKEDeleteNode))
	assert.Zero(t, env.cloud.Requests(fake.LKECreatePool)+env.cloud.Requests(fake.LKEDeletePool))
	for _, request := range env.Requests(t, env.kubeconfig) {
		assert.NotEqual(t, http.StatusForbidden, request.Status, "%+v", request)
	}
}
