package nodegroup_test

import (
	"fmt"

	"github.com/trimtab-go/trimtab/nodegroup"
)

func ExampleQuote_Price() {
	small := nodegroup.Room{MilliCPU: 1650, Pods: 100}
	large := nodegroup.Room{MilliCPU: 3650, Pods: 100}
	quote := nodegroup.Quote{ // as from Capacity.Quote
		TemplateMilliCPU: 1000,
		Nodes:            []nodegroup.NodeOffer{{Room: large, HourlyCost: 0.072, Usable: true}},
		Groups: []nodegroup.GroupOffer{
			{Group: "g6-standard-2", Room: small, HourlyCost: 0.036, Available: 1},
			{Group: "g6-standard-4", Room: large, HourlyCost: 0.072, Available: 1},
		},
	}
	for _, pods := range []int{3, 4, 6, 9} {
		price := quote.Price(pods, 500)
		fmt.Printf("%d pods: $%.3f/h, %d wait for a node, %d have no room\n", pods, price.HourlyCost, price.Waiting, price.Short)
	}
	// Output:
	// 3 pods: $0.072/h, 0 wait for a node, 0 have no room
	// 4 pods: $0.108/h, 1 wait for a node, 0 have no room
	// 6 pods: $0.144/h, 3 wait for a node, 0 have no room
	// 9 pods: $0.180/h, 6 wait for a node, 2 have no room
}
