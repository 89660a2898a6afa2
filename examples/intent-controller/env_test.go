//go:build controlplane

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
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

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

const (
	program = "./examples/intent-controller"
	// patience is far more than any step needs. Only a failing test waits it out.
	patience = 2 * time.Minute
	poll     = 200 * time.Millisecond
)

// testEnv is a real control plane, and a real Prometheus that scrapes the service.
type testEnv struct {
	*controlplane.ControlPlane
	service    *service
	prometheus *controlplane.Prometheus
	// account is the kubeconfig of the controller's service account.
	account, namespace, traceFile string
}

func newTestEnv(t *testing.T, kustomization, namespace string) *testEnv {
	controlplane.Build(t, program)
	t.Parallel() // The tests mostly wait. They part only now, so that the program is built once.
	env := &testEnv{service: startService(t), namespace: namespace, traceFile: filepath.Join(t.TempDir(), "trace.jsonl")}
	env.prometheus = controlplane.StartPrometheus(t, env.service.address)
	env.ControlPlane = controlplane.Start(t)
	env.service.runOn(t, env.Client)
	env.account = env.Deploy(t, kustomization)
	return env
}

// run starts the program with a settle time as short as the queries' range.
func (env *testEnv) run(t *testing.T, variables []string, args ...string) *controlplane.Process {
	return controlplane.Run(t, program, variables, append([]string{
		"-kubeConfig", env.account, "-config", filepath.Join("testdata", "config.json"), "--prometheus", env.prometheus.URL,
		"--namespace", env.namespace, "--address=", "--interval=500ms", "--settle=2s", "--trace-file", env.traceFile, "--v=2",
	}, args...)...)
}

func (env *testEnv) apply(t *testing.T, manifests ...string) {
	for _, name := range manifests {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		env.Apply(t, strings.ReplaceAll(string(text), "PROMETHEUS", env.prometheus.URL))
	}
}

func (env *testEnv) create(t *testing.T, deployment *appsv1.Deployment, load float64) {
	_, err := env.Client.AppsV1().Deployments("default").Create(t.Context(), deployment, metav1.CreateOptions{})
	require.NoError(t, err)
	env.service.setLoad(deployment.Name, load)
}

func eventually(t *testing.T, what string, check func(c *assert.CollectT)) {
	t.Helper()
	began := time.Now()
	require.EventuallyWithT(t, check, patience, poll, what)
	t.Logf("%s: after %.1f s", what, time.Since(began).Seconds())
}

func (env *testEnv) intent(t *testing.T, c require.TestingT, name string) *v1alpha1.Intent {
	found, err := env.Intents.Intents("default").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	return found
}

func (env *testEnv) deployment(t *testing.T, c require.TestingT, name string) *appsv1.Deployment {
	found, err := env.Client.AppsV1().Deployments("default").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	return found
}

// awaitMet waits until an intent's Met condition has the status.
func (env *testEnv) awaitMet(t *testing.T, name string, status metav1.ConditionStatus) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has Met=%s", name, status), func(c *assert.CollectT) {
		found := env.intent(t, c, name).Status
		met := meta.FindStatusCondition(found.Conditions, v1alpha1.ConditionMet)
		require.NotNil(c, met)
		require.Equal(c, status, met.Status, "%s; the last plan: %+v", met.Message, found.LastPlan)
	})
}

func (env *testEnv) readyPods(c require.TestingT, app string) []*corev1.Pod {
	pods, err := env.service.readyPods(app)
	require.NoError(c, err)
	return pods
}

func (env *testEnv) awaitPods(t *testing.T, app string, count int) (pods []*corev1.Pod) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has %d ready pods", app, count), func(c *assert.CollectT) {
		pods = env.readyPods(c, app)
		require.Len(c, pods, count)
	})
	return pods
}

func (env *testEnv) cores(c require.TestingT, app string) (cores float64) {
	for _, pod := range env.readyPods(c, app) {
		cores += coresOf(pod)
	}
	return cores
}

// pass is the part of a line of the trace that the tests read.
type pass struct {
	Time    time.Time
	Intent  string
	Current struct {
		Objectives map[string]*float64
		CPUUse     *float64
		Settings   struct{ Replicas, MilliCPU int }
		Pods       map[string]struct{ Availability float64 }
		Data       map[string]map[string]*float64
	}
	Outcome struct{ Performed int }
}

// passes returns an intent's passes that began after a time.
func (env *testEnv) passes(c require.TestingT, name string, after time.Time) (passes []pass) {
	trace, err := os.ReadFile(env.traceFile)
	require.NoError(c, err)
	for line := range bytes.Lines(trace[:bytes.LastIndexByte(trace, '\n')+1]) {
		if !bytes.Contains(line, []byte(`"default/`+name+`"`)) {
			continue
		}
		var each pass
		require.NoError(c, json.Unmarshal(line, &each))
		if each.Intent == "default/"+name && each.Time.After(after) {
			passes = append(passes, each)
		}
	}
	return passes
}

// awaitPasses returns the next passes of an intent.
func (env *testEnv) awaitPasses(t *testing.T, name string, count int) (passes []pass) {
	t.Helper()
	from := time.Now()
	eventually(t, fmt.Sprintf("%s has had %d passes", name, count), func(c *assert.CollectT) {
		passes = env.passes(c, name, from)
		require.GreaterOrEqual(c, len(passes), count)
	})
	return passes
}

// requestsAfter leaves out the watches and the Lease, which go on whatever the controller does.
func (env *testEnv) requestsAfter(t *testing.T, after time.Time) []controlplane.Request {
	return slices.DeleteFunc(env.Requests(t, env.account), func(request controlplane.Request) bool {
		return request.Time.Before(after) || request.Verb == "watch" || request.Resource == "leases"
	})
}
