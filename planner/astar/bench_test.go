package astar

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// fixedQuote stands for the autoscaler's answer, which it prepares during its scan.
type fixedQuote struct {
	nodegroup.Capacity
	quote nodegroup.Quote
}

func (f *fixedQuote) Quote(context.Context, nodegroup.Demand) (nodegroup.Quote, error) {
	return f.quote, nil
}

// BenchmarkPlan times one whole Plan, learning included, over replicas, pod removal, CPU and nodes.
func BenchmarkPlan(b *testing.B) {
	for _, pods := range []int32{10, 100, 500, 5000} {
		for _, c := range []struct {
			name    string
			podLoad float64
			grows   bool
		}{{"missed", 95, true}, {"twice-needed", 40, false}} {
			b.Run(fmt.Sprintf("pods=%d/%s", pods, c.name), func(b *testing.B) {
				p, loop := planningFor(b, pods, c.podLoad)
				known := p.knowledgeOf(loop.Subject).Envelope
				b.ReportAllocs()
				for b.Loop() {
					loop.Observation.Time = loop.Observation.Time.Add(looptest.Interval)
					p.knowledgeOf(loop.Subject).Envelope = known // or the hold would change what is planned
					plan, err := p.Plan(b.Context(), loop.State(), loop.Desired())
					if err != nil || len(plan.Actions) == 0 || plan.Actions[0].Claim == nil {
						b.Fatalf("no reservation in %+v: %v", plan, err)
					}
					claim := plan.Actions[0].Claim
					if grew := int64(claim.Pods)*claim.MilliCPU > int64(pods)*1200; grew != c.grows {
						b.Fatalf("%s, with a claim of %d pods of %dm", plan.Reason, claim.Pods, claim.MilliCPU)
					}
				}
			})
		}
	}
}

// planningFor returns a planner that has watched the pods under a range of loads, ending at podLoad.
func planningFor(b *testing.B, pods int32, podLoad float64) (*Planner, *looptest.Loop) {
	market := &fixedQuote{quote: nodegroup.Quote{TemplateMilliCPU: 1000, Lead: 3 * time.Minute}}
	for i, cost := range []float64{0.036, 0.072, 0.144} {
		room := nodegroup.Room{MilliCPU: int64(1600 + 2000*i), Pods: 100}
		market.quote.Groups = append(market.quote.Groups, nodegroup.GroupOffer{Group: fmt.Sprint(i), Room: room, HourlyCost: cost, Available: 5000})
	}
	p := New(append(actuator.Defaults(nil), actuator.NewNodes(market)), Options{})
	loop := looptest.New(b, observer{p}, looptest.Queue(100), 0)
	loop.Subject.Template, loop.Subject.Container = &fake.Deployment("web", pods, "1", "1Gi").Spec.Template, "app"
	loop.Subject.Limits.MaxReplicas = 4 * pods
	loop.Observation.Settings, loop.Observation.Ready, loop.Observation.Resizable = intent.Settings{Replicas: pods, CPU: 1200}, pods, true
	for i := range int(pods) {
		pod := fake.Pod(fmt.Sprint("web-", i), "1200m", "1Gi")
		loop.Pods = append(loop.Pods, intent.Named[intent.PodState]{Name: pod.Name, Value: intent.PodState{Node: fmt.Sprint(i / 3 * 3), Ready: true, Availability: 1, Pod: pod}})
		if i%3 == 0 {
			market.quote.Nodes = append(market.quote.Nodes, nodegroup.NodeOffer{
				Name: fmt.Sprint(i), Instance: nodegroup.InstanceID(fmt.Sprint(i)), Group: "1", Room: market.quote.Groups[1].Room, HourlyCost: 0.072,
				Usable: true, PaidUntil: loop.Observation.Time.Add(time.Duration(i*37%3600) * time.Second),
			})
		}
	}
	for load := 20.0; load < 88; load++ {
		loop.Load = load * float64(pods)
		loop.Run(time.Minute)
	}
	loop.Load = podLoad * float64(pods)
	loop.Run(4 * time.Hour)
	require.Positive(b, loop.Latency)
	return p, loop
}

// observer lets a planner learn without acting.
type observer struct{ *Planner }

func (o observer) Plan(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
	_, err := o.Planner.Plan(ctx, current, desired)
	return planner.Plan{}, err
}
