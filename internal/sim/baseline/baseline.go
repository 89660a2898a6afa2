// Package baseline holds the runs that Trimtab is compared with.
//
// They need many passes over a trace, so they run on a small model of the world's
// Kubernetes rules and not on API objects. Requests and score are the world's own.
package baseline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// Name names a baseline.
type Name string

// The baselines.
const (
	Tuned       Name = "tuned"
	Expert      Name = "expert"
	Clairvoyant Name = "clairvoyant"
	// RightSized and RightSizedExpert are Tuned and Expert on requests that hindsight has sized.
	RightSized       Name = "right-sized"
	RightSizedExpert Name = "right-sized-expert"
)

// ParseList reads a comma-separated list of names, or "none". It drops repeats.
func ParseList(list string) ([]Name, error) {
	if strings.EqualFold(strings.TrimSpace(list), "none") {
		return nil, nil
	}
	var names []Name
	seen := map[Name]bool{}
	for each := range strings.SplitSeq(list, ",") {
		name := Name(strings.ToLower(strings.TrimSpace(each)))
		if !slices.Contains([]Name{Tuned, Expert, Clairvoyant, RightSized, RightSizedExpert}, name) {
			return nil, errUnknown(name)
		}
		if !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names, nil
}

func errUnknown(name Name) error {
	return fmt.Errorf("unknown baseline %q: list any of %s, %s, %s, %s and %s, or give none alone", name, Tuned, Expert, Clairvoyant, RightSized, RightSizedExpert)
}

// fillingCPU is the request with which three pods fill the first node.
const fillingCPU = 1200

// Run simulates one baseline. It calls progress with the step that its present pass has reached.
func Run(ctx context.Context, name Name, w *world.World, progress func(step int)) (world.Result, error) {
	switch name {
	case Tuned:
		return autoscalers{name: name, world: w, threshold: 0.5, progress: progress}.withHindsight(ctx)
	case Expert:
		expert := autoscalers{name: name, world: w, threshold: 0.8, progress: progress}
		if !w.IsScenario() {
			expert.podCPU = fillingCPU
		}
		return expert.withHindsight(ctx)
	case RightSized, RightSizedExpert:
		sized, err := rightSized(ctx, w)
		if err != nil {
			return world.Result{}, err
		}
		pair := Tuned
		if name == RightSizedExpert {
			pair = Expert
		}
		result, err := Run(ctx, pair, sized, progress)
		result.Name = string(name)
		return result, err
	case Clairvoyant:
		if w.Services[0].Queue != nil && !w.IsScenario() {
			return world.Result{}, fmt.Errorf("the %s baseline cannot run the worker of a queue: use %s or %s", name, Tuned, Expert)
		}
		if w.IsScenario() {
			return world.Result{}, fmt.Errorf("the %s baseline cannot run a scenario: use %s or %s", name, Tuned, Expert)
		}
		return clairvoyant(ctx, w, progress)
	}
	return world.Result{}, errUnknown(name)
}
