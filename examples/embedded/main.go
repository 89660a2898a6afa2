// Command embedded runs the intent controller and the node autoscaler in a program of your
// own, with shared caches, one leader, health and metrics. See docs/embedding.md.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	run(ctx, must(manager.NewClients(must(rest.InClusterConfig()))))
}

func run(ctx context.Context, clients manager.Clients) {
	provider := must(lke.NewProvider(must(lke.LoadConfig(os.Getenv("CLOUD_CONFIG"))), lke.Options{}))
	check(provider.Verify(ctx))
	loops := must(manager.New(manager.Config{
		Clients:  clients,
		Source:   must(prometheus.New(prometheus.Options{Endpoint: os.Getenv("PROMETHEUS_URL")})),
		Provider: provider,
		Address:  os.Getenv("ADDRESS"),
	}))
	check(loops.Start(ctx))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
