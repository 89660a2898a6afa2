// Command fakelke serves a fake LKE cluster on loopback, so that the autoscaler can be
// tried with no Linode account. Given a kubeconfig, it also registers the cluster's
// nodes with that control plane and stands in for their kubelets.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/plumbing/loopback"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/pool"
)

func main() { os.Exit(daemon.Main("fakelke", define(os.Stdout))) }

type program struct {
	out          io.Writer
	kube         *daemon.KubeFlags
	address      string
	cloudConfig  string
	region       string
	bootTime     time.Duration
	pools        []pool.Spec
	soldOut      []string
	accountLimit int
	neverJoin    int
}

func define(out io.Writer) func(*flag.FlagSet) daemon.Run {
	return func(flags *flag.FlagSet) daemon.Run {
		p := &program{out: out, kube: daemon.AddKubeFlags(flags)}
		flags.Lookup("kubeconfig").Usage = "a test control plane to register the nodes with; without it, only the API is served"
		flags.StringVar(&p.address, "address", "127.0.0.1:8080", "the loopback address to serve on")
		flags.StringVar(&p.cloudConfig, "write-cloud-config", "", "write a cloud-config for the cluster to this `file`, unless it is there already")
		flags.StringVar(&p.region, "region", "us-east", "the cluster's region, which sets its prices")
		flags.DurationVar(&p.bootTime, "boot-time", 20*time.Second, "the time from an order to a usable node")
		flags.Func("pool", "a pool to start with, as `type[:count]`; may repeat (default g6-standard-2)", p.addPool)
		flags.Func("sold-out", "refuse orders for this `type`; may repeat", func(name string) error {
			p.soldOut = append(p.soldOut, name)
			return checkType(name)
		})
		flags.IntVar(&p.accountLimit, "account-limit", -1, "refuse orders beyond this many machines; negative for no limit")
		flags.IntVar(&p.neverJoin, "never-join", 0, "how many of the first machines ordered never become nodes")
		return p.run
	}
}

func checkType(name string) error {
	var known []string
	for _, plan := range fake.LKEPlans() {
		known = append(known, plan.ID)
	}
	if !slices.Contains(known, name) {
		return fmt.Errorf("the types are %s", strings.Join(known, ", "))
	}
	return nil
}

func (p *program) addPool(text string) error {
	name, number, counted := strings.Cut(text, ":")
	count, err := strconv.Atoi(number)
	if counted && (err != nil || count < 1 || count > 100) {
		return errors.New("the count must be from 1 to 100")
	}
	p.pools = append(p.pools, pool.Spec{Type: name, Count: count})
	return checkType(name)
}

func (p *program) run(ctx context.Context) error {
	if p.bootTime <= 0 || p.neverJoin < 0 {
		return errors.New("--boot-time must be above 0, and --never-join may not be negative")
	}
	cloud := p.newCloud(klog.FromContext(ctx))
	var kubelet *fake.Kubelet
	if p.kube.Kubeconfig != "" {
		_, client, err := p.kube.Connect()
		if err != nil {
			return err
		}
		kubelet = fake.NewKubelet(client, fake.KubeletOptions{LKE: cloud})
	}
	listener, err := loopback.Listen(p.address)
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	defer listener.Close()
	if err := writeCloudConfig(p.cloudConfig, cloud.CloudConfig()); err != nil {
		return fmt.Errorf("--write-cloud-config: %w", err)
	}
	fmt.Fprintf(p.out, "LINODE_URL=http://%s\n\n%s\n", listener.Addr(), cloud.CloudConfig())

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return serve(ctx, listener, cloud) })
	if kubelet != nil {
		parts.Go(func() error { return kubelet.Start(ctx) })
	}
	err = parts.Wait()
	fmt.Fprintf(p.out, "The bill would have been $%.3f.\n", cloud.Bill())
	return err
}

func (p *program) newCloud(log klog.Logger) *fake.LKE {
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock.RealClock{}, Region: p.region, BootTime: p.bootTime})
	if len(p.pools) == 0 {
		p.pools = []pool.Spec{{Type: "g6-standard-2"}}
	}
	for _, spec := range p.pools {
		cloud.AddPool(spec)
	}
	for _, name := range p.soldOut {
		cloud.SetSoldOut(name, true)
	}
	cloud.SetAccountLimit(p.accountLimit)
	cloud.StallBoots(p.neverJoin, fake.MachineBooting)
	cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		switch call.Op {
		case fake.LKECreatePool:
			log.Info("Asked to create a pool", "type", call.Type)
		case fake.LKEDeletePool:
			log.Info("Asked to delete a pool", "pool", call.PoolID)
		default:
			log.V(2).Info("Called", "call", call.Op)
		}
		return fake.LKEFault{}
	})
	return cloud
}

// writeCloudConfig never overwrites: the file could hold a real token, or the user's own additions.
func writeCloudConfig(path, text string) error {
	if path == "" {
		return nil
	}
	present, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(present) == 0:
		return os.WriteFile(path, []byte(text), 0o600)
	case err == nil && !bytes.HasPrefix(present, []byte(text)):
		return fmt.Errorf("%s exists and is not this cluster's cloud-config", path)
	}
	return err
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
