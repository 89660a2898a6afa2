// Package prometheusflags defines the flags that say how to reach Prometheus, for every program that reads it.
package prometheusflags

import (
	"flag"
	"time"

	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// Register adds --prometheus, with its usage, and the flags for its credentials and its timeout.
func Register(set *flag.FlagSet, options *prometheus.Options, usage string, timeout time.Duration) {
	set.StringVar(&options.Endpoint, "prometheus", "", usage)
	set.StringVar(&options.TokenFile, "prometheus-token-file", "", "a `file` with a bearer token, which goes only to --prometheus")
	set.StringVar(&options.Username, "prometheus-username", "", "the user's `name` for basic auth, which goes only to --prometheus")
	set.StringVar(&options.PasswordFile, "prometheus-password-file", "", "a `file` with the password for basic auth, which goes only to --prometheus")
	set.StringVar(&options.Tenant, "prometheus-tenant", "", "the `tenant` for the header X-Scope-OrgID, which goes only to --prometheus")
	set.StringVar(&options.CAFile, "prometheus-ca-file", "", "a `file` of PEM certificates to trust beside the system's")
	set.DurationVar(&options.Timeout, "prometheus-timeout", timeout, "the longest wait for one query")
}
