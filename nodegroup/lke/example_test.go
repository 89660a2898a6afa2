package lke_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func Example() {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3})

	config, err := lke.ParseConfig([]byte(cloud.CloudConfig() + `
		[nodegroup "g6-standard-4"]
		min-size = 0
		max-size = 5`))
	if err != nil {
		log.Fatal(err)
	}
	// Without a Client, the provider talks to Linode.
	provider, err := lke.NewProvider(config, lke.Options{Client: cloud.Client()})
	if err != nil {
		log.Fatal(err)
	}
	inventory, err := provider.Refresh(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if _, err := inventory.Groups[1].Grow(context.Background(), 2); err != nil {
		log.Fatal(err)
	}

	for _, group := range inventory.Groups {
		fmt.Printf("%s: %d of at most %d, $%g an hour each\n", group.ID(), len(group.Instances()), group.Limits().Max, group.Template().HourlyCost)
	}
	fmt.Println("ignored:", inventory.Ignored[0].Reason)
	// Output:
	// g6-standard-2: 1 of at most 254, $0.036 an hour each
	// g6-standard-4: 2 of at most 5, $0.072 an hour each
	// ignored: it has 3 nodes and is not adopted; to have it managed, add 102 to adopt-pools in the cloud-config
}

func ExampleParseConfig_errors() {
	_, err := lke.ParseConfig([]byte(`[global]
		linode-token = secret
		lke-cluster-id = twelve
		[nodegroup "g6-standard-2"]
		maxsize = 3`))
	fmt.Println(err)
	// Output:
	// cloud-config:3: lke-cluster-id: must be a whole number from 1 to 2147483647
	// cloud-config:5: maxsize: unknown key in a [nodegroup] section
}
