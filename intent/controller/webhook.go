package controller

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/controller/internal/webhook"
)

// Webhook has the new pods of an active intent with spec.sizing start at the sizes that it has
// chosen. Set either Address or Check. The zero value is no webhook, and a dry run has none.
type Webhook struct {
	// Address is where Start serves it, such as ":9443". Every replica does, leader or not.
	Address string
	// Configuration names the MutatingWebhookConfiguration that leads there. The controller keeps its
	// certificates in that object's caBundles, and writes nothing else. The default is trimtab-sizing.
	Configuration string

	// Check is for a program that calls [Controller.AdmitPod] itself, from a webhook of its own or a fake
	// cluster. It returns nil while new pods are sure to get there. Every pass calls it, so it must not block.
	Check func() error
}

// AdmitPod gives a new pod the sizes that its intent has chosen, as the webhook does. The pod must have
// its namespace and its owner. It leaves any other pod as it is, and also one that has an old version.
//
// It reads only caches, works on a standby, and never returns an error. Its signature is the one that the fake cluster's SetAdmission takes.
func (c *Controller) AdmitPod(old, pod *corev1.Pod) error {
	if old == nil && c.options.hasWebhook() {
		c.admitter.Admit(pod)
	}
	return nil
}

func (o Options) hasWebhook() bool {
	return !o.DryRun && (o.Webhook.Address != "" || o.Webhook.Check != nil)
}

// newServer returns nil unless the controller serves the webhook itself.
func (c *Controller) newServer() *webhook.Server {
	if !c.options.hasWebhook() || c.options.Webhook.Address == "" {
		return nil
	}
	return &webhook.Server{
		Admitter: c.admitter, Client: c.client, Configuration: cmp.Or(c.options.Webhook.Configuration, "trimtab-sizing"),
		Namespace: c.options.Namespace, FieldManager: component, Interval: c.options.Interval, Clock: c.options.Clock,
	}
}

// reachesWebhook says why a workload's new pods would not be sized, or returns nil.
func (c *Controller) reachesWebhook(namespace string, pod labels.Set) error {
	switch {
	case !c.options.hasWebhook():
		return newpods.ErrNoWebhook
	case c.server != nil:
		return c.server.Reaches(c.caches.NamespaceLabels(namespace), pod)
	}
	return cmp.Or(c.admitter.Ready(), c.options.Webhook.Check())
}

// startWebhook runs what every replica needs in order to size pods, until stop is called.
func (c *Controller) startWebhook(ctx context.Context) (stop func(), err error) {
	if !c.options.hasWebhook() {
		return func() {}, nil
	}
	stopServer := func() {}
	if c.server != nil {
		listener, err := net.Listen("tcp", c.options.Webhook.Address)
		if err != nil {
			return nil, fmt.Errorf("the webhook's address: %w", err)
		}
		if stopServer, err = c.server.Start(ctx, listener); err != nil {
			listener.Close()
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.caches.WatchPolicies(ctx, c.options.Clock, c.options.Interval, &running) })
	return func() {
		stopServer()
		cancel()
		running.Wait()
	}, nil
}
