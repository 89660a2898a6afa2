// Package plugin calls the code that users supply, and the optional interfaces of their actuators.
package plugin

import (
	"context"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
)

// Guard runs a plug-in's code, so that a panic harms only the intent that it was called for.
type Guard struct {
	// OnPanic is called for each panic.
	OnPanic func()
}

// Call turns a panic into an error that names who panicked.
func (g Guard) Call(ctx context.Context, who string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", who, cause)
			g.OnPanic()
			klog.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return call()
}

// Notify is Call for a function with no result. A panic in it is only logged.
func (g Guard) Notify(ctx context.Context, who string, call func()) {
	_ = g.Call(ctx, who, func() error {
		call()
		return nil
	})
}
