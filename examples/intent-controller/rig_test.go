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

// rig is a real control plane, and a real Prometheus that scrapes the service.
type rig struct {
	*controlplane.ControlPlane
	service    *service
	prometheus *controlplane.Prometheus
	// account is the kubeconfig of the controller's service account.
	account, namespace, traceFile string
}

func newRig(t *testing.T, kustomization, namespace string) *rig {
	controlplane.Build(t, program)
	t.Parallel() // The tests mostly wait. They part only now, so that the program is built once.
	r := &rig{service: startService(t), namespace: namespace, traceFile: filepath.Join(t.TempDir(), "trace.jsonl")}
	r.prometheus = controlplane.StartPrometheus(t, r.service.address)
	r.ControlPlane = controlplane.Start(t)
	r.service.runOn(t, r.Client)
	r.account = r.Deploy(t, kustomization)
	return r
}

// run starts the program with a settle time as short as the queries' range.
func (r *rig) run(t *testing.T, env []string, args ...string) *controlplane.Process {
	return controlplane.Run(t, program, env, append([]string{
		"-kubeConfig", r.account, "-config", filepath.Join("testdata", "config.json"), "--prometheus", r.prometheus.URL,
		"--namespace", r.namespace, "--address=", "--interval=500ms", "--settle=2s", "--trace-file", r.traceFile, "--v=2",
	}, args...)...)
}

func (r *rig) apply(t *testing.T, manifests ...string) {
	for _, name := range manifests {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		r.Apply(t, strings.ReplaceAll(string(text), "PROMETHEUS", r.prometheus.URL))
	}
}

func (r *rig) create(t *testing.T, deployment *appsv1.Deployment, load float64) {
	_, err := r.Client.AppsV1().Deployments("default").Create(t.Context(), deployment, metav1.CreateOptions{})
	require.NoError(t, err)
	r.service.setLoad(deployment.Name, load)
}

func eventually(t *testing.T, what string, check func(c *assert.CollectT)) {
	t.Helper()
	began := time.Now()
	require.EventuallyWithT(t, check, patience, poll, what)
	t.Logf("%s: after %.1f s", what, time.Since(began).Seconds())
}

func (r *rig) intent(t *testing.T, c require.TestingT, name string) *v1alpha1.Intent {
	found, err := r.Intents.Intents("default").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	return found
}

func (r *rig) deployment(t *testing.T, c require.TestingT, name string) *appsv1.Deployment {
	found, err := r.Client.AppsV1().Deployments("default").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(c, err)
	return found
}

// awaitMet waits until an intent's Met condition has the status.
func (r *rig) awaitMet(t *testing.T, name string, status metav1.ConditionStatus) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has Met=%s", name, status), func(c *assert.CollectT) {
		found := r.intent(t, c, name).Status
		met := meta.FindStatusCondition(found.Conditions, v1alpha1.ConditionMet)
		require.NotNil(c, met)
		require.Equal(c, status, met.Status, "%s; the last plan: %+v", met.Message, found.LastPlan)
	})
}

func (r *rig) readyPods(c require.TestingT, app string) []*corev1.Pod {
	pods, err := r.service.readyPods(app)
	require.NoError(c, err)
	return pods
}

func (r *rig) awaitPods(t *testing.T, app string, count int) (pods []*corev1.Pod) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has %d ready pods", app, count), func(c *assert.CollectT) {
		pods = r.readyPods(c, app)
		require.Len(c, pods, count)
	})
	return pods
}

func (r *rig) cores(c require.TestingT, app string) (cores float64) {
	for _, pod := range r.readyPods(c, app) {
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
func (r *rig) passes(c require.TestingT, name string, after time.Time) (passes []pass) {
	trace, err := os.ReadFile(r.traceFile)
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
func (r *rig) awaitPasses(t *testing.T, name string, count int) (passes []pass) {
	t.Helper()
	from := time.Now()
	eventually(t, fmt.Sprintf("%s has had %d passes", name, count), func(c *assert.CollectT) {
		passes = r.passes(c, name, from)
		require.GreaterOrEqual(c, len(passes), count)
	})
	return passes
}

// requestsAfter leaves out the watches and the Lease, which go on whatever the controller does.
func (r *rig) requestsAfter(t *testing.T, after time.Time) []controlplane.Request {
	return slices.DeleteFunc(r.Requests(t, r.account), func(request controlplane.Request) bool {
		return request.Time.Before(after) || request.Verb == "watch" || request.Resource == "leases"
	})
}
