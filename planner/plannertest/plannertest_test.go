package plannertest

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

func newAStar(actuators []actuator.Actuator) planner.Planner {
	return astar.New(actuators, astar.Options{})
}

func newProportional([]actuator.Actuator) planner.Planner {
	return proportional.New(proportional.Options{})
}

func TestShippedPlannersConform(t *testing.T) {
	t.Run("astar", func(t *testing.T) { Run(t, newAStar) })
	t.Run("proportional", func(t *testing.T) { Run(t, newProportional) })
}

type damage func(plan *planner.Plan, current intent.State, actuators []actuator.Actuator)

// damaged is the proportional planner with something done to each of its plans.
func damaged(harm damage) Factory {
	return func(actuators []actuator.Actuator) planner.Planner {
		sound := newProportional(actuators)
		return planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
			plan, err := sound.Plan(ctx, current, desired)
			harm(&plan, current, actuators)
			return plan, err
		})
	}
}

func always(name string, change func(intent.Settings) intent.Settings) Factory {
	return damaged(func(plan *planner.Plan, current intent.State, _ []actuator.Actuator) {
		*plan = planner.Plan{Reason: "because", Actions: []actuator.Action{{Actuator: name, Settings: change(current.Settings())}}}
	})
}

func replicas(change func(int32) int32) Factory {
	return always(actuator.ReplicasName, func(s intent.Settings) intent.Settings { return intent.Settings{Replicas: change(s.Replicas)} })
}

func editing(edit func(*planner.Plan)) Factory {
	return damaged(func(plan *planner.Plan, _ intent.State, _ []actuator.Actuator) { edit(plan) })
}

// claiming always reserves room for so many pods, whatever the replicas.
func claiming(pods int) Factory {
	return damaged(func(plan *planner.Plan, current intent.State, _ []actuator.Actuator) {
		claim := actuator.Action{Actuator: actuator.NodesName, Settings: current.Settings(), Claim: &nodegroup.Claim{Pods: pods}}
		plan.Actions = slices.Insert(plan.Actions, 0, claim)
	})
}

// edited is the default planner with something done to the actions of each plan.
type edited struct {
	planner.Planner
	edit func([]actuator.Action, intent.Settings) []actuator.Action
}

func (e edited) Unwrap() planner.Planner { return e.Planner }

func (e edited) Plan(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
	plan, err := e.Planner.Plan(ctx, current, desired)
	plan.Actions = e.edit(plan.Actions, current.Settings())
	return plan, err
}

func TestNodesFollowEveryKindOfEdit(t *testing.T) {
	dropping := func(drop func(actuator.Action, intent.Settings) bool) func([]actuator.Action, intent.Settings) []actuator.Action {
		return func(actions []actuator.Action, now intent.Settings) []actuator.Action {
			return slices.DeleteFunc(actions, func(action actuator.Action) bool { return drop(action, now) })
		}
	}
	bounding := func(least, most int32) func([]actuator.Action, intent.Settings) []actuator.Action {
		return func(actions []actuator.Action, now intent.Settings) []actuator.Action {
			last := append([]actuator.Action{{Settings: now}}, actions...)[len(actions)].Settings
			last.Replicas = min(max(last.Replicas, least), most)
			return append(actions, actuator.Action{Actuator: actuator.ReplicasName, Settings: last})
		}
	}
	for name, edit := range map[string]func([]actuator.Action, intent.Settings) []actuator.Action{
		"no reservation":    dropping(func(a actuator.Action, _ intent.Settings) bool { return a.Claim != nil }),
		"reservations only": dropping(func(a actuator.Action, _ intent.Settings) bool { return a.Claim == nil }),
		"no shrinking":      dropping(func(a actuator.Action, now intent.Settings) bool { return a.Settings.Replicas < now.Replicas }),
		"a floor":           bounding(30, 40),
		"a ceiling":         bounding(1, 3),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(func(a []actuator.Actuator) planner.Planner { return edited{newAStar(a), edit} })
			assert.NoError(t, nodesFollowTheReplicas(t.Context(), h))
		})
	}
}

func TestAWrapperKeepsItsPlannersMemory(t *testing.T) {
	unchanged := func(actions []actuator.Action, _ intent.Settings) []actuator.Action { return actions }
	assert.NoError(t, remembers(t.Context(), newHarness(func(a []actuator.Actuator) planner.Planner { return edited{newAStar(a), unchanged} })))
}

// hoarder is a planner.Memory that never forgets.
type hoarder struct{ planner.Planner }

func (hoarder) Save(intent.Subject) ([]byte, error)  { return []byte("1"), nil }
func (hoarder) Restore(intent.Subject, []byte) error { return nil }
func (hoarder) Forget(intent.Subject)                {}

func TestBrokenPlannersFail(t *testing.T) {
	same := func(s intent.Settings) intent.Settings { return s }
	for _, tc := range []struct {
		check, want string
		broken      Factory
	}{
		{"MeetsAMissedObjective", "missed its objective", editing(func(p *planner.Plan) { p.Actions = nil })},
		{"MeetsAMissedObjective", "needs a reason", editing(func(p *planner.Plan) { p.Reason = "" })},
		{"MeetsAMissedObjective", "cost is NaN", editing(func(p *planner.Plan) { p.HourlyCost = math.NaN() })},
		{"MeetsAMissedObjective", "is no objective", editing(func(p *planner.Plan) { p.Unreachable = []string{"p99"} })},
		{"MeetsAMissedObjective", "was not given", always("teleport", same)},
		{"MeetsAMissedObjective", "not a pod of the workload", always(actuator.PodRemovalName, same)},
		{"NeedsOnlyALatency", "not Resizable", always(actuator.CPUName, same)},
		{"GivesCapacityBack", "had only become", replicas(func(int32) int32 { return 20 })},
		{"SettlesUnderSteadyLoad", "changes in the fourth hour", replicas(func(n int32) int32 { return n ^ 1 })},
		{"StaysWithinLimits", "outside the limits of 1 to 5", replicas(func(n int32) int32 { return n + 1 })},
		{"StaysWithinLimits", "outside the limits of 500m", always(actuator.CPUName, func(intent.Settings) intent.Settings { return intent.Settings{CPU: 1} })},
		{"LeavesPlaceholdersAlone", "only a placeholder", replicas(func(int32) int32 { return 20 })},
		{"KeepsIntentsApart", "web-3 missed its objective", replicas(func(int32) int32 { return 10 })},
		{"NeverShrinksOnUnknown", "MayShrink is false", damaged(func(p *planner.Plan, s intent.State, _ []actuator.Actuator) {
			if !s.Observation().MayShrink {
				*p = planner.Plan{Reason: "no latency", Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: intent.Settings{Replicas: 1}}}}
			}
		})},
		{"SurvivesOddStates", "panicked", damaged(func(p *planner.Plan, s intent.State, _ []actuator.Actuator) {
			p.HourlyCost = float64(100 / s.Observation().Ready)
		})},
		{"SurvivesOddStates", "modified the pod template", damaged(func(_ *planner.Plan, s intent.State, _ []actuator.Actuator) {
			s.Subject().Template.Labels["planned"] = "yes"
		})},
		{"MeetsAMissedObjective", "performed an action itself", damaged(func(p *planner.Plan, s intent.State, actuators []actuator.Actuator) {
			for _, action := range p.Actions {
				i := slices.IndexFunc(actuators, func(a actuator.Actuator) bool { return a.Name() == action.Actuator })
				_ = actuators[i].Perform(t.Context(), s, action)
			}
		})},
		{"SurvivesOddStates", "the planner failed: no idea", func([]actuator.Actuator) planner.Planner {
			return planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
				return planner.Plan{}, errors.New("no idea")
			})
		}},
		{"NodesFollowTheReplicas", "for a node", claiming(2)},
		{"NodesFollowTheReplicas", "were kept", claiming(40)},
		{"Remembers", "the planner is no Memory", func(a []actuator.Actuator) planner.Planner { return struct{ planner.Planner }{newAStar(a)} }},
		{"Remembers", "after Forget", func(a []actuator.Actuator) planner.Planner { return hoarder{newProportional(a)} }},
	} {
		t.Run(tc.check+"/"+tc.want, func(t *testing.T) {
			i := slices.IndexFunc(checks(), func(c check) bool { return c.name == tc.check })
			assert.ErrorContains(t, checks()[i].run(t.Context(), newHarness(tc.broken)), tc.want)
		})
	}
}

func TestReplayScoresThePlannerThatItIsGiven(t *testing.T) {
	options := ReplayOptions{SkipDays: 0.3, Days: 1.0 / 6, Peak: 300, Baselines: []Baseline{Tuned}}
	idle, err := Replay(t.Context(), editing(func(p *planner.Plan) { p.Actions = nil }), options)
	require.NoError(t, err)
	assert.InDelta(t, 3*0.072, idle.Planner.Dollars, 1e-9, "the first node, for the three hours after the warm-up")
	assert.Greater(t, idle.Planner.ViolatedPercent, 90.0)
	assert.LessOrEqual(t, idle.Baselines[Tuned].ViolatedPercent, 1.0)
	assert.Greater(t, idle.Baselines[Tuned].Dollars, idle.Planner.Dollars)

	options.Baselines = []Baseline{"lucky"}
	_, err = Replay(t.Context(), newProportional, options)
	assert.ErrorContains(t, err, `unknown baseline "lucky"`)
	_, err = Replay(t.Context(), newProportional, ReplayOptions{Trace: "missing.csv"})
	assert.ErrorContains(t, err, "missing.csv")
}
