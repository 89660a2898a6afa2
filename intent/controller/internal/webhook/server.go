package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	registrationv1 "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
)

const (
	// requestTime bounds a request to the webhook, and each round of its own requests to the API server.
	requestTime = 10 * time.Second
	// firstRetry is the wait after a failed check. It doubles up to the interval.
	firstRetry = time.Second
	// startingChecks is how many may fail at first without a fault: the Service has yet to list the replica.
	startingChecks = 5
)

// Server is the webhook of one replica. Set its exported fields, and call Start once.
type Server struct {
	Admitter Admitter
	Client   kubernetes.Interface
	// Configuration names the MutatingWebhookConfiguration, of which the server writes only the caBundles.
	Configuration string
	// Namespace is where it may create ConfigMaps.
	Namespace    string
	FieldManager string
	// Interval is the time between checks.
	Interval time.Duration
	Clock    clock.Clock

	serving atomic.Pointer[tls.Certificate]
	// latest is the certificate that serves or is about to, and trustedAt is when it was first in the bundle.
	latest    *tls.Certificate
	trustedAt time.Time
	// checked is nil until the first check has ended.
	checked atomic.Pointer[check]
}

// check is the result of one round of upkeep.
type check struct {
	scope scope
	err   error
}

// Start serves on the listener until stop is called, which waits for the requests under way.
func (s *Server) Start(ctx context.Context, listener net.Listener) (stop func(), err error) {
	// This one has no names. It lets the kubelet ask for readiness while the configuration cannot be read.
	if s.latest, err = newCertificate(nil, s.Clock.Now()); err != nil {
		return nil, fmt.Errorf("make the webhook's certificate: %w", err)
	}
	s.serving.Store(s.latest)
	logger := klog.FromContext(ctx)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", s.review)
	mux.HandleFunc("GET /readyz", s.ready)
	server := &http.Server{
		Handler: mux, ReadTimeout: requestTime, WriteTimeout: requestTime, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		ErrorLog:    log.New(verboseLog{logger.V(2)}, "", 0),
		TLSConfig:   &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.serving.Load(), nil }},
		// With HTTP/2 the API server would send every review down one connection, to one replica.
		Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	logger.V(1).Info("Serving the webhook", "address", listener.Addr().String(), "configuration", s.Configuration)
	upkeep, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(err, "The webhook stopped")
		}
	})
	running.Go(func() { s.keepUp(upkeep) })
	return func() {
		cancel()
		last, end := context.WithTimeout(context.WithoutCancel(ctx), 2*ownerWait)
		defer end()
		if server.Shutdown(last) != nil {
			server.Close()
		}
		running.Wait()
	}, nil
}

// verboseLog takes the HTTP server's complaints, which are mostly of handshakes that a client broke off.
type verboseLog struct{ logger klog.Logger }

func (l verboseLog) Write(line []byte) (int, error) {
	l.logger.Info(strings.TrimSpace(string(line)))
	return len(line), nil
}

// ready keeps a new replica out of the Service until it has tried to be trusted. It does not
// wait for success, or a missing permission would keep the whole controller from rolling out.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if s.checked.Load() == nil || !s.Admitter.Caches.Synced() {
		http.Error(w, newpods.ErrStarting.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Reaches says why pods with these labels, in a namespace with those, would not be sized as of the last check. Otherwise it returns nil.
func (s *Server) Reaches(namespace, pod labels.Set) error {
	switch last := s.checked.Load(); {
	case last == nil:
		return newpods.ErrStarting
	case last.err != nil:
		return last.err
	default:
		return last.scope.includes(namespace, pod)
	}
}

func (s *Server) keepUp(ctx context.Context) {
	logger, reported := klog.FromContext(ctx), newpods.ErrStarting.Error()
	for checks, retryIn := 1, firstRetry; ; checks++ {
		result, wait := s.check(ctx), s.Interval
		if ctx.Err() != nil {
			return
		}
		if result.err == nil {
			checks, retryIn = startingChecks, firstRetry
		} else if wait, retryIn = min(retryIn, s.Interval), min(2*retryIn, s.Interval); checks < startingChecks {
			result.err = newpods.ErrStarting
		}
		s.checked.Store(&result)
		if now := fmt.Sprint(result.err); now != reported {
			if reported = now; result.err == nil {
				logger.Info("The webhook works")
			} else {
				logger.Error(result.err, "The webhook does not work, so new pods start at their template's size")
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.Clock.After(wait):
		}
	}
}

func (s *Server) check(ctx context.Context) (result check) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	// Replicas that start together write at once.
	result.err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		configuration, err := s.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, s.Configuration, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read its configuration: %w", err)
		}
		if result.scope, err = scopeOf(configuration); err != nil {
			return err
		}
		return s.renew(ctx, configuration)
	})
	if result.err == nil {
		result.err = s.Admitter.Ready()
	}
	if result.err == nil {
		result.err = s.probe(ctx)
	}
	return result
}

// renew keeps a certificate in service that has the configuration's names, and that its caBundles trust.
func (s *Server) renew(ctx context.Context, configuration *admissionregistrationv1.MutatingWebhookConfiguration) error {
	hosts, now := hostsOf(configuration), s.Clock.Now()
	if !validFor(s.latest, hosts, now.Add(lifetime/2)) {
		next, err := newCertificate(hosts, now)
		if err != nil {
			return fmt.Errorf("make its certificate: %w", err)
		}
		s.latest, s.trustedAt = next, time.Time{}
	}
	if !validFor(s.serving.Load(), hosts, now) {
		s.serving.Store(s.latest)
	}
	if err := s.publish(ctx, configuration, now); err != nil {
		return fmt.Errorf("add its certificate to its configuration: %w", err)
	}
	if s.trustedAt.IsZero() {
		s.trustedAt = now
	} else if now.Sub(s.trustedAt) >= trustDelay {
		s.serving.Store(s.latest)
	}
	return nil
}

// publish writes under the resource version that was read, so that no replica drops what another has just added.
func (s *Server) publish(ctx context.Context, configuration *admissionregistrationv1.MutatingWebhookConfiguration, now time.Time) error {
	patch := registrationv1.MutatingWebhookConfiguration(configuration.Name).WithResourceVersion(configuration.ResourceVersion)
	for _, each := range configuration.Webhooks {
		if bundle, changed := withTrusted(each.ClientConfig.CABundle, []*tls.Certificate{s.serving.Load(), s.latest}, now); changed {
			patch.WithWebhooks(registrationv1.MutatingWebhook().WithName(each.Name).WithClientConfig(registrationv1.WebhookClientConfig().WithCABundle(bundle...)))
		}
	}
	if len(patch.Webhooks) == 0 {
		return nil
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = s.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().
		Patch(ctx, configuration.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{FieldManager: s.FieldManager})
	return err
}
