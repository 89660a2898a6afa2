package mocks_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.uber.org/mock/gomock"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/fake/mocks"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// reporter stands in for the *testing.T that an example lacks.
type reporter struct{}

func (reporter) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (reporter) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func Example() {
	outage := errors.New("the cloud is down")
	provider := mocks.NewMockProvider(gomock.NewController(reporter{}))
	provider.EXPECT().Refresh(gomock.Any()).Return(nodegroup.Inventory{}, outage)

	cluster := fake.NewCluster(fake.ClusterOptions{})
	scaler, err := autoscaler.New(cluster.Client(), provider, autoscaler.Options{Informers: cluster.Informers()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(errors.Is(scaler.Scan(context.Background()), outage))
	// Output: true
}
