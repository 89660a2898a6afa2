package nodegrouptest_test

import (
	"fmt"
	"log"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/nodegroup/nodegrouptest"
	"github.com/trimtab-go/trimtab/pool"
)

// newHarness sets up the provider under test. Here that is LKE's.
func newHarness(*testing.T) nodegrouptest.Harness {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	provider, err := cloud.Provider(lke.Config{Groups: map[string]lke.GroupConfig{"g6-standard-4": {Limits: nodegroup.Limits{Max: 3}}}})
	if err != nil {
		log.Fatal(err)
	}
	boot := func() (nodes []*corev1.Node) {
		clock.Step(5 * time.Minute)
		for _, machine := range cloud.Machines() {
			nodes = append(nodes, machine.Node())
		}
		return nodes
	}
	return nodegrouptest.Harness{
		Provider: provider, Group: "g6-standard-4", Boot: boot,
		// The faults are optional, but the checks that need them are skipped without them.
		SellOut:      func() { cloud.SetSoldOut("g6-standard-4", true) },
		LimitAccount: func() { cloud.SetAccountLimit(len(cloud.Machines()) + 1) },
		Disconnect:   func() { cloud.Fail(fake.LKEAnyCall, -1, fake.LKELostRequest()) },
		FreezeLists:  func() { cloud.FreezeLists(24 * time.Hour) },
	}
}

func TestMyProvider(t *testing.T) { nodegrouptest.Run(t, newHarness) }

// A provider's whole conformance test is one line, given a function that makes its Harness:
//
//	func TestMyProvider(t *testing.T) { nodegrouptest.Run(t, newHarness) }
func Example() {
	harness := newHarness(nil)
	fmt.Println(harness.Group, "starts empty beside", len(harness.Boot()), "other node")
	// Output: g6-standard-4 starts empty beside 1 other node
}
