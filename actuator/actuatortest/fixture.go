package actuatortest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

const (
	name     = "web"
	replicas = 4
	// settleTime is ample time for the fake cluster to carry out any action.
	settleTime = 2 * time.Minute
)

type scenario struct {
	name     string
	kind     intent.Kind
	workload runtime.Object
	noNodes  bool
	crash    bool
	limits   *intent.Limits
}

func scenarios() []scenario {
	web := fake.Deployment(name, replicas, "500m", "256Mi")
	return []scenario{
		{name: "a sound Deployment", kind: intent.Deployment, workload: web},
		{name: "a crashing pod", kind: intent.Deployment, workload: web, crash: true},
		{name: "pending pods", kind: intent.Deployment, workload: web, noNodes: true},
		{name: "pods without requests", kind: intent.Deployment, workload: fake.Deployment(name, replicas, "", "")},
		{
			name: "limits that leave no choice", kind: intent.Deployment, workload: web, crash: true,
			limits: &intent.Limits{MinReplicas: replicas, MaxReplicas: replicas, MinCPU: 500, MaxCPU: 500},
		},
		{name: "a StatefulSet", kind: intent.StatefulSet, workload: fake.StatefulSet(name, replicas, "500m", "256Mi"), crash: true},
	}
}

// fixture is one scenario on a cluster of its own, with the actuator under test.
type fixture struct {
	scenario scenario
	cluster  *fake.Cluster
	actuator actuator.Actuator
	state    intent.State
	goal     actuator.Goal
}

func (s suite) newFixture(ctx context.Context) (*fixture, error) {
	cluster := fake.NewCluster(fake.ClusterOptions{})
	cluster.Add(s.scenario.workload)
	if !s.scenario.noNodes {
		cluster.Add(fake.Node("a", "64", "256Gi"), fake.Node("b", "64", "256Gi"))
	}
	cluster.Advance(settleTime)
	if s.scenario.crash {
		if err := cluster.Crash(metav1.NamespaceDefault, cluster.Pods()[1].Name, fake.Crash{For: time.Hour}); err != nil {
			return nil, err
		}
		cluster.Advance(settleTime)
	}
	f := &fixture{scenario: s.scenario, cluster: cluster, actuator: s.build(cluster)}
	return f, f.measure(ctx)
}

// measure reads the state and the goal from the cluster again.
func (f *fixture) measure(ctx context.Context) error {
	snapshot, err := Snapshot(f.cluster, intent.Workload{Kind: f.scenario.kind, Namespace: metav1.NamespaceDefault, Name: name})
	if err != nil {
		return err
	}
	if f.scenario.limits != nil {
		snapshot.Subject.Limits = *f.scenario.limits
	}
	if observer, ok := actuator.As[actuator.Observer](f.actuator); ok {
		before := snapshot.Observation.Settings
		settings, err := observer.Observe(ctx, snapshot.State())
		if err != nil {
			return fmt.Errorf("the Observe method fails: %w", err)
		}
		if settings.Replicas != before.Replicas || settings.CPU != before.CPU {
			return fmt.Errorf("the Observe method turns %q into %q; it must keep the settings of others", before, settings)
		}
		snapshot.Observation.Settings = settings
	}
	f.state = snapshot.State()
	f.goal = actuator.Goal{
		Desired:  snapshot.Desired(),
		Met:      func(settings intent.Settings) bool { return settings.Replicas >= 7 },
		CPUSizes: []intent.MilliCPU{1, 930, 1_000_000},
	}
	return nil
}

// requests calls run, and returns the requests that it made. Each fails with fault, unless that is nil.
func (f *fixture) requests(fault error, run func()) (made []fake.Request) {
	var mu sync.Mutex
	defer f.cluster.Intercept(func(request fake.Request) error {
		mu.Lock()
		defer mu.Unlock()
		made = append(made, request)
		return fault
	})()
	run()
	return made
}

// guardCache returns a function that fails if the cached objects in the state have been modified since this call.
func (f *fixture) guardCache() func() error {
	state := f.state
	shared := func() (objects []runtime.Object) {
		subject := state.Subject()
		objects = append(objects, &corev1.PodTemplate{Template: *subject.Template})
		for _, pod := range state.Pods() {
			objects = append(objects, pod.Pod)
		}
		return objects
	}
	before := shared()
	for i, object := range before {
		before[i] = object.DeepCopyObject()
	}
	return func() error {
		if !equality.Semantic.DeepEqual(before, shared()) {
			return errors.New("the actuator modifies a pod or template that belongs to a cache")
		}
		return nil
	}
}
