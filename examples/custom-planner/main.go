// Command custom-planner is an intent controller with a planner of its own.
// It uses only public packages, so it can be copied into another module.
//
// See docs/writing-a-planner.md.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
	"github.com/trimtab-go/trimtab/planner"
)

func main() {
	log.SetFlags(0)
	kubeconfig := flag.String("kubeconfig", "", "kubeconfig `file`; without one, the pod's service account is used")
	endpoint := flag.String("prometheus", "", "`URL` of Prometheus")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *kubeconfig, *endpoint)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig, endpoint string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	source, err := prometheus.New(prometheus.Options{Endpoint: endpoint})
	if err != nil {
		return err
	}
	intents, err := v1alpha1.NewForConfig(config)
	if err != nil {
		return err
	}
	client := kubernetes.NewForConfigOrDie(config) // the same config has just worked
	loop, err := controller.New(client, intents, source, planner.Func(plan), actuator.Defaults(client), controller.Options{})
	if err != nil {
		return err
	}
	return loop.Start(ctx)
}
