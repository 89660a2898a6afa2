package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func Example() {
	ctx := context.Background()
	cloud := fake.NewLKE(fake.LKEOptions{ClusterID: 42, Token: "token"})
	cloud.SetSoldOut("g6-dedicated-2", true)

	// Without a Transport, the client talks to Linode.
	client, err := pool.NewClient(42, pool.StaticToken("token"), pool.Options{Transport: cloud})
	if err != nil {
		log.Fatal(err)
	}
	created, err := client.Create(ctx, pool.Spec{Type: "g6-dedicated-2", Count: 1})
	if errors.Is(err, pool.ErrSoldOut) {
		created, err = client.Create(ctx, pool.Spec{Type: "g6-standard-2", Count: 1})
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(created.Type, created.Count)
	// Output: g6-standard-2 1
}
