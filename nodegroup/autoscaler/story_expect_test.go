package autoscaler_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

var expects = map[string]func(*story, *line){
	// pools names all that exist.
	"pools": func(s *story, l *line) {
		var names []string
		for _, p := range s.cloud.Pools() {
			names = append(names, s.names[p.ID])
		}
		assert.ElementsMatch(s.t, l.words, names)
	},
	// machines counts all that exist, by type.
	"machines": func(s *story, l *line) {
		want, got := map[string]int{}, map[string]int{}
		l.each(func(short, count string) { want[linodeType(short)] = int(l.parseNumber(count)) })
		for _, m := range s.cloud.Machines() {
			got[m.Type]++
		}
		assert.Equal(s.t, want, got)
	},
	"ready": func(s *story, l *line) {
		l.each(func(app, count string) { assert.Equal(s.t, count, strconv.Itoa(len(s.cluster.ReadyPods(app))), app) })
	},
	// draining names all pools with a node that has any of the autoscaler's marks.
	"draining": func(s *story, l *line) { assert.ElementsMatch(s.t, l.words, s.poolsWith(hasMarks)) },
	"steering": func(s *story, l *line) {
		assert.ElementsMatch(s.t, l.words, s.poolsWith(func(node *corev1.Node) bool { return marks.HasTaint(node, marks.SteeringTaint) }))
	},
	"reason": func(s *story, l *line) {
		status := s.nodeStatus(l.words[0])
		assert.Equal(s.t, l.words[1], status.Reason, status.Message)
		for _, text := range l.words[2:] {
			assert.Contains(s.t, status.Message, text)
		}
	},
	"status": func(s *story, l *line) { assertSome(s, []string{s.statusText()}, l) },
	"event":  func(s *story, l *line) { assertSome(s, s.events, l) },
	"log":    func(s *story, l *line) { assertSome(s, s.log, l) },
	// count is since the last "mark".
	"count": func(s *story, l *line) {
		counters := s.counters()
		l.each(func(key, want string) { assert.Equal(s.t, want, strconv.Itoa(counters[key]), key) })
	},
	"bill":     func(s *story, l *line) { assert.InDelta(s.t, l.parseNumber(l.words[0]), s.cloud.Bill(), 1e-6) },
	"excluded": (*story).expectExcluded,
	"sizes":    (*story).expectSizes,
	"metric":   (*story).expectMetric,
	"quote":    (*story).expectQuote,
}

func (s *story) poolsWith(test func(*corev1.Node) bool) (names []string) {
	for id, name := range s.names {
		if slices.ContainsFunc(s.nodesOf(id), test) {
			names = append(names, name)
		}
	}
	return names
}

func hasMarks(node *corev1.Node) bool {
	_, marking := marks.ReadDrain(node)
	return marking != marks.Unmarked || marks.HasTaint(node, marks.SteeringTaint) || marks.HasTaint(node, "DeletionCandidateOfClusterAutoscaler")
}

// assertSome wants a text that has all the line's words, or exactly so many with times=N.
func assertSome(s *story, texts []string, l *line) {
	found := 0
	for _, text := range texts {
		if !slices.ContainsFunc(l.words, func(word string) bool { return !strings.Contains(text, word) }) {
			found++
		}
	}
	if times := l.int("times", -1); times >= 0 {
		assert.Equal(s.t, times, found, strings.Join(texts, "\n"))
	} else {
		assert.Positive(s.t, found, strings.Join(texts, "\n"))
	}
}

func (s *story) counters() map[string]int {
	counters := map[string]int{
		"bought": s.bought, "orders": s.cloud.Requests(fake.LKECreatePool), "deletions": s.cloud.Requests(fake.LKEDeletePool),
		"resizes":     s.cloud.Requests(fake.LKEUpdatePool),
		"cloud-calls": s.cloud.Requests(fake.LKEAnyCall),
		"evictions":   s.count(isEviction), "reads": s.count(isRead), "writes": s.count(isWrite),
		"node-writes": s.count(func(r fake.Request) bool { return isWrite(r) && r.Resource == "nodes" }),
		"events":      len(s.events),
	}
	for key, before := range s.since {
		counters[key] -= before
	}
	return counters
}

// expectMetric takes name=value, where the name lacks its prefix and may end in /label-value.
func (s *story) expectMetric(l *line) {
	families, err := s.registry.Gather()
	require.NoError(s.t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "cluster_autoscaler_")
			for _, label := range m.GetLabel() {
				name += "/" + label.GetValue()
			}
			values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	l.each(func(name, want string) {
		require.Contains(s.t, values, name)
		assert.InDelta(s.t, l.parseNumber(want), values[name], 1e-9, name)
	})
}

// expectQuote takes every offer, as "name room [lent room] cost [upcoming]" or "type room xAvailable".
func (s *story) expectQuote(l *line) {
	quote, err := s.autoscaler().Quote(s.ctx, s.demand(l.words[0]))
	require.NoError(s.t, err)
	room := func(r nodegroup.Room) string { return fmt.Sprintf("%dm/%d", r.MilliCPU, r.Pods) }
	var offers []string
	for _, n := range quote.Nodes {
		name := "unmanaged"
		if id, err := strconv.Atoi(string(n.Instance)); err == nil {
			name = s.names[id]
		}
		offer := name + " " + room(n.Room)
		if n.Lent != (nodegroup.Room{}) {
			offer += " lent " + room(n.Lent)
		}
		if offer += fmt.Sprintf(" $%.3f", n.HourlyCost); !n.Usable {
			offer += " upcoming"
		}
		offers = append(offers, offer)
		l.with(name+"-due", func(v string) { assert.Equal(s.t, l.duration(v), n.PaidUntil.Sub(fake.NewClock().Now())) })
	}
	for _, g := range quote.Groups {
		offers = append(offers, fmt.Sprintf("%s %s x%d", g.Group[3:], room(g.Room), g.Available))
	}
	if len(l.words) > 1 {
		assert.ElementsMatch(s.t, l.words[1:], offers)
	}
	l.with("lead", func(v string) { assert.Equal(s.t, l.duration(v), quote.Lead) })
	l.with("price-of", func(pods string) {
		assert.Equal(s.t, l.int("short", 0), quote.Price(int(l.parseNumber(pods)), 0).Short)
	})
	l.with("held", func(v string) { assert.Equal(s.t, v, strconv.Itoa(quote.Held.Pods)) })
}
