package actuator_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

type sizes = []intent.MilliCPU

func toCPU(size intent.MilliCPU) actuator.Action {
	return actuator.Action{Settings: intent.Settings{CPU: size}}
}

func (s *site) sizes() (inForce sizes) {
	for _, pod := range s.Pods() {
		inForce = append(inForce, actuator.PodCPU(pod, "app"))
	}
	slices.Sort(inForce)
	return inForce
}

// maintain runs one pass in which size is the chosen one.
func (s *site) maintain(cpu actuator.Actuator, size intent.MilliCPU, changes ...func(*intent.Snapshot)) error {
	snapshot := s.snapshot()
	snapshot.Observation.Settings.CPU = size
	for _, change := range changes {
		change(&snapshot)
	}
	defer s.Step()
	return cpu.(actuator.Maintainer).Maintain(s.t.Context(), snapshot.State())
}

func TestCPUProposesAShortLadder(t *testing.T) {
	propose := func(now, lowest, highest intent.MilliCPU, resizable bool, filling ...intent.MilliCPU) (got sizes) {
		steps, err := actuator.NewCPU(nil).Next(t.Context(), intent.Snapshot{
			Subject:     intent.Subject{Limits: intent.Limits{MinCPU: lowest, MaxCPU: highest}},
			Observation: intent.Observation{Resizable: resizable, Settings: intent.Settings{CPU: now}},
		}.State(), actuator.Goal{CPUSizes: filling})
		require.NoError(t, err)
		for _, step := range steps {
			got = append(got, step.Settings.CPU)
		}
		return got
	}
	assert.Equal(t, sizes{100, 150, 250, 300, 400, 600, 750, 1000, 1500, 3000, 4000}, propose(500, 100, 4000, true))
	assert.Equal(t, sizes{450, 500, 600, 633, 700}, propose(550, 450, 700, true, 633, 600, 550, 1900))
	assert.Equal(t, sizes{500, 600, 750, 1000}, propose(9000, 500, 1000, true))
	assert.Empty(t, propose(500, 100, 4000, false))
	for now := intent.MilliCPU(1); now < 100_000; now += 1 + now/7 {
		assert.LessOrEqual(t, len(propose(now, 1, 100_000, true)), 12)
	}
}

func TestAResizeKeepsTheQoSClassAndTheTemplate(t *testing.T) {
	for name, c := range map[string]struct{ cpuLimit, memoryLimit, want string }{
		"guaranteed":           {"500m", "256Mi", "800m"},
		"no limit":             {"", "256Mi", "0"},
		"a limit above":        {"750m", "256Mi", "1200m"},
		"burstable by memory":  {"500m", "1Gi", "800m"},
		"a limit barely above": {"501m", "256Mi", "801m"},
	} {
		t.Run(name, func(t *testing.T) {
			web := fake.Deployment("web", 2, "500m", "256Mi")
			app := &web.Spec.Template.Spec.Containers[0]
			app.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(c.memoryLimit)}
			if c.cpuLimit != "" {
				app.Resources.Limits[corev1.ResourceCPU] = resource.MustParse(c.cpuLimit)
			}
			proxy := *app.DeepCopy()
			proxy.Name = "proxy"
			web.Spec.Template.Spec.Containers = append(web.Spec.Template.Spec.Containers, proxy)
			s := newSite(t, web)
			cpu := actuator.NewCPU(s.Client())
			for _, size := range (sizes{101, 333, 800}) {
				require.NoError(t, cpu.Perform(t.Context(), s.state(), toCPU(size)))
				s.Step()
			}
			assert.Equal(t, sizes{800, 800}, s.sizes())
			assert.Equal(t, slices.Repeat([]string{"patch pods/resize"}, 6), s.requests)
			containers := s.Pods()[0].Spec.Containers
			assert.Equal(t, c.want, containers[0].Resources.Limits.Cpu().String())
			assert.Equal(t, c.memoryLimit, containers[0].Resources.Limits.Memory().String())
			assert.EqualValues(t, 500, containers[1].Resources.Requests.Cpu().MilliValue())
		})
	}
}

func TestMaintainResizesOnlyPodsThatDiffer(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 2, "3", ""))
	cpu, measured := actuator.NewCPU(s.Client()), s.state()
	require.NoError(t, cpu.Perform(t.Context(), measured, toCPU(2500)))
	require.NoError(t, cpu.(actuator.Maintainer).Maintain(t.Context(), intent.Derive(measured, intent.WithSettings(toCPU(2500).Settings))))
	assert.Len(t, s.requests, 2, "the pass that resized does not repeat it from its stale pods")

	s.scaleTo(4)
	require.EqualValues(t, 3, s.state().Observation().Ready, "one pod is pending at the template's size")
	require.NoError(t, s.maintain(cpu, 2500))
	assert.Equal(t, sizes{2500, 2500, 2500, 2500}, s.sizes())
	require.NoError(t, s.maintain(cpu, 2500))
	assert.Len(t, s.requests, 2)
}

func TestMaintainDoesNotShrinkAServingPodOnUnknownKPIs(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 2, "5", ""))
	unknown := func(snapshot *intent.Snapshot) { snapshot.Observation.MayShrink = false }
	require.NoError(t, s.maintain(actuator.NewCPU(s.Client()), 1000, unknown))
	assert.Equal(t, sizes{1000, 5000}, s.sizes(), "the pending pod is resized, so that it can run")
}

func TestAResizeThatTheNodeRefusesIsReportedAndCanBeWithdrawn(t *testing.T) {
	for size, want := range map[intent.MilliCPU]error{5000: actuator.ErrDeferred, 9000: actuator.ErrInfeasible} {
		s := newSite(t, fake.Deployment("web", 1, "1", ""), fake.Pod("neighbour", "4", ""))
		cpu := actuator.NewCPU(s.Client())
		require.NoError(t, s.maintain(cpu, size))
		if errors.Is(want, actuator.ErrDeferred) {
			require.NoError(t, s.maintain(cpu, size), "room may yet appear")
			s.Advance(2 * time.Minute)
		}
		assert.ErrorIs(t, s.maintain(cpu, size), want)
		assert.Len(t, s.requests, 1)

		require.NoError(t, s.maintain(cpu, 1000, func(snapshot *intent.Snapshot) { snapshot.Observation.MayShrink = false }))
		assert.EqualValues(t, 1000, s.Pods()[1].Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
		assert.NoError(t, s.maintain(cpu, 1000))
	}
}

func TestOnePodDoesNotHoldUpTheRest(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 4, "500m", ""))
	pods := s.Pods()
	faults := map[string]error{
		pods[0].Name: apierrors.NewNotFound(corev1.Resource("pods"), pods[0].Name),
		pods[1].Name: apierrors.NewGenericServerResponse(404, "PATCH", schema.GroupResource{Resource: "pods"}, pods[1].Name, "", 0, true),
	}
	s.Intercept(func(r fake.Request) error { return faults[r.Name] })
	err := actuator.NewCPU(s.Client()).Perform(t.Context(), s.state(), toCPU(750))
	assert.ErrorContains(t, err, "1 of the pods could not be resized to 750m", "a pod that is gone is no failure, but a missing subresource is")
	s.Step()
	assert.Equal(t, sizes{500, 500, 750, 750}, s.sizes())
}

func TestARefusedSizeIsNotAskedForAgainAndAgain(t *testing.T) {
	pods := corev1.Resource("pods")
	for name, refusal := range map[string]error{
		"403":                             apierrors.NewForbidden(pods, "web", errors.New("exceeded quota")),
		"422":                             apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web", nil),
		"400":                             apierrors.NewBadRequest("no"),
		"a webhook":                       apierrors.NewInternalError(errors.New(`admission webhook "sizes.example.com" denied the request: no`)),
		"a webhook that changes the size": nil,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fake.Deployment("web", 3, "500m", ""))
			s.Intercept(func(fake.Request) error { return refusal })
			s.SetAdmission(func(old, pod *corev1.Pod) error {
				pod.Spec.Containers = old.Spec.Containers
				return nil
			})
			cpu := actuator.NewCPU(s.Client())
			count := func(f func() error) int {
				before := len(s.requests)
				require.ErrorIs(t, f(), actuator.ErrNotAdmitted)
				return len(s.requests) - before
			}
			maintain := func() error { return s.maintain(cpu, 800) }
			assert.Equal(t, 1, count(func() error { return cpu.Perform(t.Context(), s.state(), toCPU(750)) }))
			assert.Equal(t, 3, count(maintain))
			s.Advance(14 * time.Minute)
			assert.Zero(t, count(maintain))
			s.Advance(time.Minute)
			assert.Equal(t, 3, count(maintain))
		})
	}
}

func TestCPURefusesWhatItMayNotDo(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 1, "500m", ""))
	cpu := actuator.NewCPU(s.Client())
	assert.ErrorContains(t, cpu.Perform(t.Context(), s.state(), toCPU(4001)), "above the maximum of 4000m")
	assert.ErrorContains(t, cpu.Perform(t.Context(), s.state(), toCPU(0)), "below the minimum of 100m")
	fixed := s.snapshot()
	fixed.Observation.Resizable = false
	assert.ErrorContains(t, cpu.Perform(t.Context(), fixed.State(), toCPU(750)), "cannot be resized")
	assert.NoError(t, s.maintain(cpu, 750, func(snapshot *intent.Snapshot) { snapshot.Observation.Resizable = false }))
	assert.Empty(t, s.requests)
}

func TestResizable(t *testing.T) {
	oneCore := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	check := func(change func(*corev1.PodSpec)) error {
		template := &fake.Deployment("web", 1, "500m", "").Spec.Template
		change(&template.Spec)
		return actuator.Resizable(template, "app")
	}
	assert.NoError(t, check(func(s *corev1.PodSpec) { s.Containers[0].Resources = corev1.ResourceRequirements{Limits: oneCore} }))
	for want, change := range map[string]func(*corev1.PodSpec){
		"no container":   func(s *corev1.PodSpec) { s.Containers[0].Name = "other" },
		"no CPU request": func(s *corev1.PodSpec) { s.Containers[0].Resources.Requests = nil },
		"pod-level":      func(s *corev1.PodSpec) { s.Resources = &corev1.ResourceRequirements{Requests: oneCore} },
		"Windows":        func(s *corev1.PodSpec) { s.OS = &corev1.PodOS{Name: corev1.Windows} },
		"restart": func(s *corev1.PodSpec) {
			s.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer}}
		},
	} {
		assert.ErrorContains(t, check(change), want)
	}
}
