// Command custom-actuator is an intent controller with one more actuator, which the default
// planner combines with replicas and CPU.
// It uses only public packages, so it can be copied into another module.
//
// See docs/writing-an-actuator.md.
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
	"github.com/trimtab-go/trimtab/planner/astar"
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
	actuators := append(actuator.Defaults(client), cacheActuator{client})
	loop, err := controller.New(client, intents, source, astar.New(actuators, astar.Options{}), actuators, controller.Options{})
	if err != nil {
		return err
	}
	return loop.Start(ctx)
}
