package main

import (
	"context"
	"fmt"
	"math"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// plan adds half as many pods again while an objective is missed, and
// gives them back one at a time while every latency has room.
func plan(_ context.Context, current, _ intent.State) (planner.Plan, error) {
	seen, limits, next := current.Observation(), current.Subject().Limits, current.Settings()
	reason := "every objective is met"
	switch name, missed := firstMissed(current); {
	case !seen.Settled:
		reason = "waiting for the last change to show"
	case missed:
		next.Replicas, reason = next.Replicas+max(next.Replicas/2, 1), name+" is missed"
	case seen.MayShrink && (seen.Idle || hasRoom(current)):
		next.Replicas, reason = next.Replicas-1, "there is room to spare"
	}
	next.Replicas = min(max(next.Replicas, limits.MinReplicas), limits.MaxReplicas)
	if next == current.Settings() || (next.Replicas < current.Settings().Replicas && !seen.MayShrink) {
		return planner.Plan{Reason: reason}, nil
	}
	return planner.Plan{
		Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: next}},
		Reason:  fmt.Sprintf("%s: replicas %d→%d", reason, current.Settings().Replicas, next.Replicas),
	}, nil
}

func firstMissed(state intent.State) (name string, missed bool) {
	for name, objective := range state.Objectives() {
		if objective.Missed() {
			return name, true
		}
	}
	return "", false
}

// hasRoom reports whether every latency would hold with one pod fewer. A queue
// grows much faster than its load, so it assumes a rise with the fourth power.
func hasRoom(state intent.State) bool {
	pods := float64(state.Settings().Replicas)
	rise := math.Pow(pods/(pods-1), 4)
	for _, objective := range state.Objectives() {
		if value, known := objective.Value.Get(); objective.Type == kpi.Latency && (!known || value*rise > objective.Bound()) {
			return false
		}
	}
	return true
}
