package fakelke

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

// baseURL is never dialled.
const baseURL = "https://lke.invalid"

// Client returns a real pool.Client that reaches the fake with no socket. Its pacing
// and retries never wait, so it cannot block on a virtual clock.
func (l *LKE) Client() *pool.Client {
	client, err := l.newClient()
	if err != nil {
		panic(fmt.Sprintf("fakelke: %v", err))
	}
	return client
}

func (l *LKE) newClient() (*pool.Client, error) {
	return pool.NewClient(l.opts.ClusterID, pool.StaticToken(l.opts.Token), pool.Options{
		BaseURL:   baseURL,
		Transport: l,
		Clock:     noWaitClock{PassiveClock: l.opts.Clock},
	})
}

// Provider returns a real lke.Provider on a new Client, as a restarted program would have. The
// config needs no ClusterID or Token. Pools are ordered in turn, so one seed gives one result.
func (l *LKE) Provider(config lke.Config) (*lke.Provider, error) {
	client, err := l.newClient()
	if err != nil {
		return nil, err
	}
	var seed [32]byte
	l.lock()
	l.clients++
	binary.BigEndian.PutUint64(seed[8:], l.clients)
	l.mu.Unlock()
	binary.BigEndian.PutUint64(seed[:], l.opts.Seed)
	return lke.NewProvider(config, lke.Options{Client: client, Clock: l.opts.Clock, Parallelism: 1, Entropy: rand.NewChaCha8(seed)})
}

// CloudConfig returns the [global] section of a cloud-config for this cluster. More keys or sections may be appended.
func (l *LKE) CloudConfig() string {
	return fmt.Sprintf("[global]\nlinode-token = %s\nlke-cluster-id = %d\n", l.opts.Token, l.opts.ClusterID)
}

// noWaitClock tells the fake's time, but its timers fire at once.
type noWaitClock struct{ clock.PassiveClock }

func (c noWaitClock) Sleep(time.Duration)                  {}
func (c noWaitClock) Tick(time.Duration) <-chan time.Time  { return firedTimer{}.C() }
func (c noWaitClock) After(time.Duration) <-chan time.Time { return firedTimer{}.C() }
func (c noWaitClock) NewTimer(time.Duration) clock.Timer   { return firedTimer{} }

type firedTimer struct{}

func (firedTimer) Stop() bool               { return false }
func (firedTimer) Reset(time.Duration) bool { return false }
func (firedTimer) C() <-chan time.Time {
	fired := make(chan time.Time)
	close(fired)
	return fired
}
