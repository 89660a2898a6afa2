package manager

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
)

// Clients reach one cluster. A test may fill in Kubernetes and Intents alone, from package fake.
type Clients struct {
	Kubernetes kubernetes.Interface
	Intents    v1alpha1.Interface
	// Dynamic is the default of the controller's option of that name.
	Dynamic dynamic.Interface
	// REST makes further clients that, like these, send no write of a former leader.
	REST *rest.Config
}

// NewClients returns clients that check the Lease's age just before they send a leader's write.
// If config sets no rate limit, each gets 50 requests a second and bursts of 100. It does no I/O.
func NewClients(config *rest.Config) (clients Clients, err error) {
	if config.QPS == 0 && config.Burst == 0 {
		config = rest.CopyConfig(config)
		config.QPS, config.Burst = daemon.DefaultQPS, daemon.DefaultBurst
	}
	if clients.REST, clients.Kubernetes, err = daemon.NewClient(config); err != nil {
		return Clients{}, err
	}
	if clients.Intents, err = v1alpha1.NewForConfig(clients.REST); err != nil {
		return Clients{}, err
	}
	if clients.Dynamic, err = dynamic.NewForConfig(clients.REST); err != nil {
		return Clients{}, err
	}
	return clients, nil
}
