package idoplugin

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/internal/input/tlsfiles"
	"github.com/trimtab-go/trimtab/internal/plumbing/loopback"
)

const (
	// The ports are IDO's.
	defaultAddress  = "127.0.0.1:33333"
	defaultEndpoint = "127.0.0.1:33334"

	defaultTimeout     = 5 * time.Second
	defaultUtilityCost = 0.01
)

// Options configure a Host. The zero value gives the defaults, and admits no plug-in.
type Options struct {
	// Plugins are the only ones that may register.
	Plugins []Plugin
	// Address is where they register. The default is 127.0.0.1:33333.
	Address string
	// CertFile and KeyFile are the controller's certificate and key, and CAFile holds the authorities of
	// the plug-ins, all in PEM. Give all three, for mutual TLS in both directions, or none. Without them,
	// Address and every Endpoint must be on loopback. They are read again for each connection.
	CertFile, KeyFile, CAFile string
	// Timeout is the longest wait for a plug-in to propose or perform. The default is 5 seconds.
	Timeout time.Duration
	// UtilityCost is the dollars an hour that a utility of 1 counts as. The default is 0.01.
	UtilityCost float64
	// Registerer receives the metrics. By default they are not published.
	Registerer prometheus.Registerer
}

// Plugin is one that the operator admits.
type Plugin struct {
	// Name is the one that it registers under.
	Name string
	// Endpoint is the host:port that it serves on. The default is 127.0.0.1:33334. The one that it
	// gives when it registers is never dialled, and a controller that restarts needs no registration.
	Endpoint string
}

// AddFlags defines --plugin, and the flags that begin with --plugin-.
func (o *Options) AddFlags(set *flag.FlagSet) {
	set.Func("plugin", "an IDO actuator plug-in to use, as `name=host:port`; the endpoint defaults to "+defaultEndpoint+"; may repeat", func(text string) error {
		name, endpoint, _ := strings.Cut(text, "=")
		plugin := Plugin{Name: strings.TrimSpace(name), Endpoint: cmp.Or(strings.TrimSpace(endpoint), defaultEndpoint)}
		o.Plugins = append(o.Plugins, plugin)
		return plugin.validate()
	})
	set.StringVar(&o.Address, "plugin-address", defaultAddress, "where plug-ins register; a loopback address, unless TLS is set up")
	set.StringVar(&o.CertFile, "plugin-cert", "", "the controller's certificate `file`, for mutual TLS with plug-ins")
	set.StringVar(&o.KeyFile, "plugin-key", "", "the `file` of that certificate's key")
	set.StringVar(&o.CAFile, "plugin-cacert", "", "the `file` of the authorities of the plug-ins' certificates")
	set.DurationVar(&o.Timeout, "plugin-timeout", defaultTimeout, "the longest wait for a plug-in to propose or perform")
	set.Float64Var(&o.UtilityCost, "plugin-utility-cost", defaultUtilityCost, "the `dollars` an hour that a plug-in's utility of 1 counts as")
}

func (o Options) withDefaults() Options {
	o.Address = cmp.Or(o.Address, defaultAddress)
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	o.UtilityCost = cmp.Or(o.UtilityCost, defaultUtilityCost)
	o.Plugins = slices.Clone(o.Plugins)
	for i := range o.Plugins {
		o.Plugins[i].Endpoint = cmp.Or(o.Plugins[i].Endpoint, defaultEndpoint)
	}
	return o
}

func (o Options) tlsFiles() tlsfiles.Files {
	return tlsfiles.Files{Cert: o.CertFile, Key: o.KeyFile, CA: o.CAFile}
}

// validate lists every problem of options that have their defaults.
func (o Options) validate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(o.Timeout > 0, "the plug-ins' timeout is %v; it must be above 0", o.Timeout)
	require(o.UtilityCost > 0 && !math.IsInf(o.UtilityCost, 1), "the cost of a utility is %v; it must be a finite number above 0", o.UtilityCost)
	for i, plugin := range o.Plugins {
		if err := plugin.validate(); err != nil {
			problems = append(problems, err)
			continue
		}
		host, _, _ := net.SplitHostPort(plugin.Endpoint)
		require(o.CertFile != "" || loopback.IsHost(host), "plug-in %s: %q is %w: any other needs mutual TLS", plugin.Name, plugin.Endpoint, loopback.ErrRemote)
		for _, earlier := range o.Plugins[:i] {
			require(earlier.Name != plugin.Name, "plug-in %s is listed twice", plugin.Name)
			require(earlier.Endpoint != plugin.Endpoint, "plug-ins %s and %s both have the endpoint %s", earlier.Name, plugin.Name, plugin.Endpoint)
		}
	}
	return errors.Join(problems...)
}

func (p Plugin) validate() error {
	if err := checkNotReplaced(p.Name); err != nil {
		return err
	}
	if len(validation.IsQualifiedName(annotationPrefix+p.Name)) > 0 {
		return fmt.Errorf("%q is not a plug-in's name of up to 63 letters, digits, hyphens, underscores and dots; give name=host:port", p.Name)
	}
	host, port, err := net.SplitHostPort(p.Endpoint)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || host == "" {
		return fmt.Errorf("plug-in %s: the endpoint %q is not a host:port", p.Name, p.Endpoint)
	}
	return nil
}

// checkNotReplaced refuses IDO's own plug-ins for replicas, pods and CPU. They would change
// the same settings as Trimtab's actuators, outside an intent's limits.
func checkNotReplaced(name string) error {
	for _, replaced := range [...]string{"scaleOut", "rmPod", "scaleCPU"} {
		if strings.EqualFold(name, replaced) {
			return fmt.Errorf("IDO's plug-in %s is refused, since Trimtab's own actuators for replicas, pod removal and CPU replace it", replaced)
		}
	}
	return nil
}
