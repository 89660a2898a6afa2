package pool_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAWriteThatHasWaitedPastItsFenceIsNotSent(t *testing.T) {
	lost := fmt.Errorf("the Lease is too old: %w", context.Canceled)
	for name, write := range map[string]func(context.Context, *pool.Client) error{
		"create": func(ctx context.Context, c *pool.Client) error { _, err := c.Create(ctx, oneNode); return err },
		"delete": func(ctx context.Context, c *pool.Client) error { return c.Delete(ctx, 1) },
	} {
		cloud, clock := newCloud(fake.LKEOptions{}), newAutoStepClock()
		client := newClient(t, pool.Options{Transport: cloud, Clock: clock})
		cloud.Fail(fake.LKEAnyCall, 1, fake.LKEStatus(429).RetryAfter(20*time.Second))
		ctx := fence.With(t.Context(), func() error {
			if clock.waited() > 12*time.Second {
				return lost
			}
			return nil
		})
		err := write(ctx, client)
		assert.ErrorIs(t, err, lost, name)
		assert.NotErrorIs(t, err, pool.ErrUncertain, name)
		assert.Equal(t, 1, cloud.Requests(fake.LKEAnyCall), name)
		assert.Equal(t, 20*time.Second, clock.waited(), "it is not tried again")
		_, err = client.List(ctx)
		assert.NoError(t, err, "a read passes")
	}
}
