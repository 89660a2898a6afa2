package fakelke_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

// The reply to an order is lost, and the provider still buys only once.
func ExampleLKE() {
	ctx, clock := context.Background(), fakelke.NewClock()
	cloud := fakelke.New(fakelke.Options{Clock: clock})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	cloud.Fail(fakelke.CreatePool, 1, fakelke.LostReply())

	provider, err := cloud.Provider(lke.Config{})
	if err != nil {
		log.Fatal(err)
	}
	inventory, err := provider.Refresh(ctx)
	if err != nil {
		log.Fatal(err)
	}
	made, err := inventory.Groups[0].Grow(ctx, 1)
	clock.Step(90 * time.Minute)

	fmt.Printf("made %d (error: %v), pools %d, bill $%.3f\n", len(made), err, len(cloud.Pools()), cloud.Bill())
	// Output: made 1 (error: <nil>), pools 2, bill $0.144
}
