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
func (f *fixture) checkPerform(ctx context.Context, action actuator.Action) error {
	unchanged := f.guardCache()
	var err error
	made := f.requests(apierrors.NewServiceUnavailable("the API server is down"), func() { err = f.perform(ctx, action) })
	if len(made) > 0 && err == nil {
		return errors.New("the Perform method reports success although every request failed")
	}
	for _, when := range []string{"", " when it is repeated at once", " when it is repeated later"} {
		if err := f.perform(ctx, action); err != nil {
			return fmt.Errorf("the Perform method fails%s: %w", when, err)
		}
		if err := unchanged(); err != nil {
			return err
		}
		if when == "" {
			continue
		}
		f.cluster.Advance(settleTime)
		if err := f.measure(ctx); err != nil {
			return err
		}
		if err := f.checkOutcome(action); err != nil {
			return err
		}
	}
	return f.checkUpkeep(ctx)
}

func (f *fixture) perform(ctx context.Context, action actuator.Action) error {
	err := f.actuator.Perform(ctx, f.state, action)
	if reviewer, ok := actuator.As[actuator.Reviewer](f.actuator); ok {
		reviewer.Review(ctx, f.state, action, err)
	}
	return err
}

func (f *fixture) checkOutcome(action actuator.Action) error {
	if got := f.state.Settings(); got != action.Settings {
		hint := "actions are absolute"
		if _, observes := actuator.As[actuator.Observer](f.actuator); !observes && got.Replicas == action.Settings.Replicas && got.CPU == action.Settings.CPU {
			hint = "an actuator with a setting of its own must be an Observer"
		}
		return fmt.Errorf("once it has been repeated the workload has %q; %s", got, hint)
	}
	return nil
}

// checkUpkeep runs two passes in which nothing changes, and then deletes the intent.
func (f *fixture) checkUpkeep(ctx context.Context) error {
	if maintainer, ok := actuator.As[actuator.Maintainer](f.actuator); ok {
		var made []fake.Request
		for range 2 {
			var err error
			if made = f.requests(nil, func() { err = maintainer.Maintain(ctx, f.state) }); err != nil {
				return fmt.Errorf("the Maintain method fails: %w", err)
			}
			f.cluster.Step()
			if err := f.measure(ctx); err != nil {
				return err
			}
		}
		if i := slices.IndexFunc(made, isWrite); i >= 0 {
			return fmt.Errorf("the Maintain method writes although nothing has changed: %+v", made[i])
		}
	}
	if forgetter, ok := actuator.As[actuator.Forgetter](f.actuator); ok {
		for range 2 {
			if err := forgetter.Forget(ctx, f.state.Subject()); err != nil {
				return fmt.Errorf("the Forget method fails: %w", err)
			}
		}
	}
	return nil
}

func isWrite(request fake.Request) bool {
	return request.Verb != "get" && request.Verb != "list" && request.Verb != "watch"
}
