// Package testenv wires both controllers to the fakes, for the simulations to step.
package testenv

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
)

// The names of the objectives, and of their profiles.
const (
	Latency    = "p95"
	Throughput = "rps"
	Backlog    = "backlog"
	QueueAge   = "age"
)

// Env holds the fakes that Trimtab talks to. They outlive a restart of its Process.
type Env struct {
	Clock   *fake.Clock
	Cloud   *fake.LKE
	Cluster *fake.Cluster
	KPIs    *fake.KPISource
}

// New returns an empty cluster with the profiles for latency and throughput. It sets the clocks in the options.
func New(cloud fake.LKEOptions, cluster fake.ClusterOptions) *Env {
	e := &Env{Clock: fake.NewClock(), KPIs: fake.NewKPISource()}
	cloud.Clock = e.Clock
	e.Cloud = fake.NewLKE(cloud)
	cluster.Clock, cluster.LKE = e.Clock, e.Cloud
	e.Cluster = fake.NewCluster(cluster)
	e.Cluster.Add(Profile(Latency, kpi.Latency), Profile(Throughput, kpi.Throughput))
	return e
}

// Profile returns a KPIProfile whose query is its name.
func Profile(name string, kind kpi.Type) runtime.Object {
	return &v1alpha1.KPIProfile{ObjectMeta: meta(name), Spec: v1alpha1.KPIProfileSpec{Type: kind, Query: name}}
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// Intent asks for a latency, in milliseconds, of the Deployment of the same name.
// Its throughput objective of 0 only supplies the load.
func Intent(name string, latency time.Duration, limits v1alpha1.Limits) *v1alpha1.Intent {
	return &v1alpha1.Intent{ObjectMeta: meta(name), Spec: v1alpha1.IntentSpec{
		TargetRef: v1alpha1.TargetRef{Name: name},
		Objectives: []v1alpha1.Objective{
			{Name: Latency, MeasuredBy: Latency, Value: float64(latency) / float64(time.Millisecond)},
			{Name: Throughput, MeasuredBy: Throughput},
		},
		Limits: limits,
	}}
}

// Logging returns a context whose logger writes to out with virtual time or, if out is nil, nowhere.
func (e *Env) Logging(ctx context.Context, out io.Writer, verbosity int) context.Context {
	if out == nil {
		return logr.NewContext(ctx, logr.Discard())
	}
	return logr.NewContext(ctx, funcr.New(func(_, line string) {
		fmt.Fprintln(out, e.Clock.Now().Format(time.DateTime), line)
	}, funcr.Options{Verbosity: verbosity, LogInfoLevel: new("")}))
}

// Config is what an operator chooses. Launch fills in the clocks, informers and workers.
type Config struct {
	Cloud      lke.Config
	Autoscaler autoscaler.Options
	Controller controller.Options
	NewPlanner func([]actuator.Actuator) planner.Planner
	// Webhook has the controller size new pods, with no network. It takes the place of the cluster's other admission.
	Webhook bool
}

// Process is Trimtab, from one start until it stops.
type Process struct {
	Autoscaler *autoscaler.Autoscaler
	Controller *controller.Controller
}

// Launch starts a process that shares nothing with the ones before it. Each loop has one worker, so
// its calls come in a fixed order, and a simulation's hooks need no lock.
func (e *Env) Launch(config Config) (*Process, error) {
	e.Cluster.ResetInformers()
	provider, err := e.Cloud.Provider(config.Cloud)
	if err != nil {
		return nil, err
	}
	client, p := e.Cluster.Client(), &Process{}
	config.Autoscaler.Clock, config.Autoscaler.Informers, config.Autoscaler.Workers = e.Clock, e.Cluster.Informers(), 1
	if p.Autoscaler, err = autoscaler.New(client, provider, config.Autoscaler); err != nil {
		return nil, err
	}
	actuators := append(actuator.Defaults(client), actuator.NewNodes(p.Autoscaler))
	config.Controller.Clock, config.Controller.Informers, config.Controller.Workers = e.Clock, e.Cluster.Informers(), 1
	if config.Webhook {
		config.Controller.Webhook.Check = func() error { return nil }
	}
	p.Controller, err = controller.New(client, e.Cluster.Intents(), e.KPIs, config.NewPlanner(actuators), actuators, config.Controller)
	if err != nil {
		return nil, err
	}
	if config.Webhook {
		e.Cluster.SetAdmission(p.Controller.AdmitPod)
	}
	return p, nil
}
