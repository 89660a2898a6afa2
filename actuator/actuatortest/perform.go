package actuatortest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
)

// checkPerform performs an action while the API server is down, then twice on the
// same measurement, as after a lost reply, and once more when it has taken effect.
func (w *world) checkPerform(ctx context.Context, action actuator.Action) error {
	unchanged := w.guardCache()
	var err error
	made := w.requests(apierrors.NewServiceUnavailable("the API server is down"), func() { err = w.perform(ctx, action) })
	if len(made) > 0 && err == nil {
		return errors.New("the Perform method reports success although every request failed")
	}
	for _, when := range []string{"", " when it is repeated at once", " when it is repeated later"} {
		if err := w.perform(ctx, action); err != nil {
			return fmt.Errorf("the Perform method fails%s: %w", when, err)
		}
		if err := unchanged(); err != nil {
			return err
		}
		if when == "" {
			continue
		}
		w.cluster.Advance(settling)
		if err := w.measure(ctx); err != nil {
			return err
		}
		if err := w.checkOutcome(action); err != nil {
			return err
		}
	}
	return w.checkUpkeep(ctx)
}

func (w *world) perform(ctx context.Context, action actuator.Action) error {
	err := w.actuator.Perform(ctx, w.state, action)
	if reviewer, ok := w.actuator.(actuator.Reviewer); ok {
		reviewer.Review(ctx, w.state, action, err)
	}
	return err
}

func (w *world) checkOutcome(action actuator.Action) error {
	if got := w.state.Settings(); got != action.Settings {
		hint := "actions are absolute"
		if _, observes := w.actuator.(actuator.Observer); !observes && got.Replicas == action.Settings.Replicas && got.CPU == action.Settings.CPU {
			hint = "an actuator with a setting of its own must be an Observer"
		}
		return fmt.Errorf("once it has been repeated the workload has %q; %s", got, hint)
	}
	return nil
}

// checkUpkeep ends an intent's life: two passes in which nothing changes, and then its deletion.
func (w *world) checkUpkeep(ctx context.Context) error {
	if maintainer, ok := w.actuator.(actuator.Maintainer); ok {
		var made []fake.Request
		for range 2 {
			var err error
			if made = w.requests(nil, func() { err = maintainer.Maintain(ctx, w.state) }); err != nil {
				return fmt.Errorf("the Maintain method fails: %w", err)
			}
			w.cluster.Step()
			if err := w.measure(ctx); err != nil {
				return err
			}
		}
		if i := slices.IndexFunc(made, isWrite); i >= 0 {
			return fmt.Errorf("the Maintain method writes although nothing has changed: %+v", made[i])
		}
	}
	if forgetter, ok := w.actuator.(actuator.Forgetter); ok {
		for range 2 {
			if err := forgetter.Forget(ctx, w.state.Subject()); err != nil {
				return fmt.Errorf("the Forget method fails: %w", err)
			}
		}
	}
	return nil
}

func isWrite(request fake.Request) bool {
	return request.Verb != "get" && request.Verb != "list" && request.Verb != "watch"
}
