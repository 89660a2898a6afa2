package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/pool"
)

// requestTimeout ends the wait for an API server that does not answer.
const requestTimeout = time.Minute

func (p *program) connect(ctx context.Context) (in scan.Input, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = p.kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: p.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return in, errors.New("there is no kubeconfig: pass --kubeconfig, or try --demo")
	} else if err != nil {
		return in, fmt.Errorf("the kubeconfig: %w", err)
	}
	config.QPS, config.Burst, config.Timeout, config.WarningHandler = daemon.DefaultQPS, daemon.DefaultBurst, requestTimeout, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	if config, in.Cluster.Client, err = daemon.NewClient(config); err != nil {
		return in, err
	}
	if in.Cluster.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return in, err
	}
	fmt.Fprintf(p.stderr, "Reading the cluster at %s\n", config.Host)
	in.Now, in.Prices = time.Now(), priceTable(ctx, &in.Gaps)
	err = p.findPrometheus(ctx, config, &in)
	return in, err
}

// readOnly answers every request but a GET itself, so that no write can reach the API server. Prometheus's
// client tries a POST first, and takes this status as the sign to use GET, which needs no right to create.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return r.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return &http.Response{StatusCode: http.StatusMethodNotAllowed, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}

// priceTable asks Linode for its plans if there is a token, and for nothing else.
func priceTable(ctx context.Context, gaps *gap.List) prices.Table {
	token := strings.TrimSpace(os.Getenv("LINODE_TOKEN"))
	if token == "" {
		return prices.BuiltIn()
	}
	// The plans are the same for every cluster, so any number will do.
	client, err := pool.NewClient(1, pool.StaticToken(token), pool.Options{})
	var plans []pool.Plan
	if err == nil {
		plans, err = client.Plans(ctx)
	}
	if err != nil {
		gaps.Add(gap.Unreadable, "Linode's prices cannot be read with LINODE_TOKEN (%v), so the built-in ones are used.", err)
		return prices.BuiltIn()
	}
	return prices.Table{Source: "Linode's API", Plans: plans}
}
