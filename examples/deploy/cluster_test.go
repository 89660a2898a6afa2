//go:build controlplane

package deploy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

// quickValues shorten the loops' times, and nothing else.
const quickValues = `
linode: {existingSecret: linode-token}
extraArgs: [--interval=500ms, --settle=2s, --scan-interval=500ms]
`

// cluster is where a user follows the manual.
type cluster struct {
	*controlplane.ControlPlane
	cloud      *controlplane.LKE
	prometheus *controlplane.Prometheus
	shell      *controlplane.Shell
}

// newCluster leaves the token's file and a cloud-config, which ends in more, in the shell's directory.
func newCluster(t *testing.T, more string) *cluster {
	controlplane.Build(t, "./examples/intent-controller")
	t.Parallel() // The tests mostly wait. They part only now, so that the program is built once.
	c := &cluster{ControlPlane: controlplane.Start(t), prometheus: controlplane.StartPrometheus(t)}
	c.cloud = c.StartLKE(t, fake.LKEOptions{BootTime: time.Second, ClusterID: 4242, Token: "0123abcd"})
	c.shell = c.NewShell(t)
	c.shell.Write(t, "linode-token.txt", "0123abcd\n")
	c.shell.Write(t, "cloud-config.ini", "[global]\nlke-cluster-id = 4242\n"+more)
	return c
}

// documented returns the page's block that contains text. Any further arguments are pairs of an example and what replaces it.
func documented(t *testing.T, page, text string, replacements ...string) string {
	t.Helper()
	block := controlplane.Documented(t, "docs/"+page, text)
	for pair := range slices.Chunk(replacements, 2) {
		require.Contains(t, block, pair[0], "an example that stayed could name a real host")
	}
	return strings.NewReplacer(replacements...).Replace(block)
}

// follow runs the commands that documented returns.
func (c *cluster) follow(t *testing.T, page, text string, replacements ...string) string {
	t.Helper()
	return c.shell.Run(t, documented(t, page, text, replacements...))
}

func (c *cluster) create(t *testing.T, deployment *appsv1.Deployment) {
	_, err := c.Client.AppsV1().Deployments("default").Create(t.Context(), deployment, metav1.CreateOptions{})
	require.NoError(t, err)
}

// readyPods returns the CPU request of each of an app's ready pods, by the pod's name.
func (c *cluster) readyPods(t *testing.T, check require.TestingT, app string) map[string]string {
	pods, err := c.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	require.NoError(check, err)
	ready := map[string]string{}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
				ready[pod.Name] = pod.Spec.Containers[0].Resources.Requests.Cpu().String()
			}
		}
	}
	return ready
}

func (c *cluster) awaitPods(t *testing.T, app string, count int, cpu string) (ready map[string]string) {
	t.Helper()
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		ready = c.readyPods(t, check, app)
		assert.Len(check, ready, count)
		for name, request := range ready {
			assert.Equal(check, cpu, request, name)
		}
	}, timeout, tick, "%s has %d ready pods of %s", app, count, cpu)
	return ready
}

func (c *cluster) awaitReason(t *testing.T, intent, condition, reason string) {
	t.Helper()
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		found, err := c.Intents.Intents("default").Get(t.Context(), intent, metav1.GetOptions{})
		require.NoError(check, err)
		got := meta.FindStatusCondition(found.Status.Conditions, condition)
		require.NotNil(check, got)
		assert.Equal(check, reason, got.Reason, got.Message)
	}, timeout, tick, fmt.Sprint(intent, " ", condition))
}

// removeWhatIsLeft follows leaving.md after the uninstall, and checks that nothing of Trimtab's stays. It returns all that does.
func (c *cluster) removeWhatIsLeft(t *testing.T) string {
	c.follow(t, "leaving.md", "trimtab.dev/steering")
	c.follow(t, "leaving.md", "delete crd")

	// Every kind is searched, so that state which a later feature stores cannot be missed.
	// The garbage collector may still be removing the Services' endpoints.
	ours := regexp.MustCompile(`(?i)trimtab|cluster-?autoscaler|ido\.intel|linode-token|-2147483647`)
	var everything string
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		everything = c.shell.Run(t, `kubectl get -A -o yaml "$(kubectl api-resources --verbs=list -o name | grep -vE '^(events|componentstatuses)' | paste -sd, -)"`)
		for line := range strings.Lines(everything) {
			if !strings.Contains(line, "trimtab.dev/fake-") {
				assert.NotRegexp(check, ours, line)
			}
		}
	}, timeout, 5*tick)
	return everything
}

func (c *cluster) linodeURL() string { return strings.TrimPrefix(c.cloud.Env[0], "LINODE_URL=") }

// pointAtLinode sets the variables of leaving.md to the fake LKE.
func (c *cluster) pointAtLinode() {
	c.shell.Env = []string{"pools=" + c.linodeURL() + "/v4/lke/clusters/4242/pools", "auth=Authorization: Bearer 0123abcd"}
}
