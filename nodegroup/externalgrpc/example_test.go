package externalgrpc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func Example() {
	provider, err := fake.NewLKE(fake.LKEOptions{}).Provider(lke.Config{})
	if err != nil {
		log.Fatal(err)
	}
	server, err := externalgrpc.Listen("127.0.0.1:0", provider, externalgrpc.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// Give server.Addr() to the cluster-autoscaler. A real program stops on a signal.
	ctx, stop := context.WithCancel(context.Background())
	stop()
	fmt.Println("stopped with the error", server.Start(ctx))
	// Output: stopped with the error <nil>
}
