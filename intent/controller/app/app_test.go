package app_test

import (
	"context"
	"errors"
	"flag"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/app"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/pool"
)

// stockFlags returns the flags for a fake LKE, and for an API server that no test may reach.
func stockFlags(t *testing.T, cloud *fake.LKE) []string {
	linode, unused := httptest.NewServer(cloud), httptest.NewServer(nil)
	t.Cleanup(linode.Close)
	t.Cleanup(unused.Close)
	t.Setenv("LINODE_URL", linode.URL)
	args := []string{"--address=", "--max-replicas=7"}
	for name, text := range map[string]string{
		"cloud-config": cloud.CloudConfig(),
		"kubeconfig":   "---\n{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + unused.URL + "'}}]}",
	} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		args = append(args, "--"+name, path)
	}
	return args
}

type watchedProvider struct {
	nodegroup.Provider
	refreshed atomic.Bool
}

func (p *watchedProvider) Unwrap() nodegroup.Provider { return p.Provider }

func (p *watchedProvider) Refresh(ctx context.Context) (nodegroup.Inventory, error) {
	p.refreshed.Store(true)
	return p.Provider.Refresh(ctx)
}

type recordingActuator struct {
	actuator.Actuator
	replicas atomic.Int32
}

func (a *recordingActuator) Perform(_ context.Context, _ intent.State, action actuator.Action) error {
	a.replicas.Store(action.Settings.Replicas)
	return nil
}

func TestAProgramKeepsTheStockFlagsBesideItsOwnParts(t *testing.T) {
	cloud, source := fake.NewLKE(fake.LKEOptions{}), fake.NewKPISource()
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	cluster.Add(fake.Deployment("web", 1, "100m", ""), fake.Profile("p95", kpi.Latency), fake.Intent("web", map[string]float64{"p95": 200}))
	cluster.Step()
	source.Set("p95", 100)

	var below int
	var provider watchedProvider
	var replicas recordingActuator
	var nearTheLimit planner.Func = func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		settings := current.Settings()
		settings.Replicas = current.Subject().Limits.MaxReplicas - int32(below)
		return planner.Plan{Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: settings}}}, nil
	}
	program := app.Program{
		Flags: func(set *flag.FlagSet) { set.IntVar(&below, "below", 0, "") },
		Configure: func(_ context.Context, config *manager.Config) error {
			config.Clients, config.Source = manager.Clients{Kubernetes: cluster.Client(), Intents: cluster.Intents()}, source
			provider.Provider, config.Provider = config.Provider, &provider
			config.Planner = func([]actuator.Actuator) planner.Planner { return nearTheLimit }
			config.Actuators = func(stock []actuator.Actuator) []actuator.Actuator {
				replicas.Actuator, stock[0] = stock[0], &replicas
				return stock
			}
			return nil
		},
	}
	ctx, stop := context.WithCancel(t.Context())
	args, exit := append(stockFlags(t, cloud), "--below=2"), make(chan int)
	go func() { exit <- program.Execute(ctx, args, t.Output(), t.Output()) }()
	assert.Eventually(t, func() bool { return replicas.replicas.Load() == 5 && provider.refreshed.Load() }, time.Minute, 20*time.Millisecond)
	stop()
	assert.Zero(t, <-exit)
}

func TestAnErrorOfConfigureEndsTheProgram(t *testing.T) {
	program := app.Program{Name: "mine", Configure: func(context.Context, *manager.Config) error { return errors.New("no budget") }}
	var output strings.Builder
	assert.Equal(t, 1, program.Execute(t.Context(), stockFlags(t, fake.NewLKE(fake.LKEOptions{})), &output, &output))
	assert.Equal(t, "mine: no budget\n", output.String())
}
