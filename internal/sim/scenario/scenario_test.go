package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// write saves a scenario beside rise.csv, a trace of four hours.
func write(t *testing.T, text string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rise.csv"), []byte("hours,rps\n0,0\n1,10\n2,20\n3,30\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(text), 0o600))
	return filepath.Join(dir, "s.yaml")
}

func load(t *testing.T, text string) *world.World {
	w, err := Load(write(t, text), Options{})
	require.NoError(t, err)
	return w
}

const hour = 60 * world.StepsPerMinute

const everyKey = `
days: 0.125
warmUp: 10m
prometheus: {scrapeInterval: 1m, range: 5m, lag: 0s}
services:
  - name: web
    load: {trace: rise.csv, peak: 60, shift: 1h}
    objective: 1s
    cpuTime: 5ms
    ioWait: 40ms
    threads: 2
    calls: [{service: db, perRequest: 0.5}]
    slowDependency: {schedule: "@hourly", duration: 5m, delay: 2s}
    cpu: 1.5
    memory: 2Gi
    burst: true
    replicas: 4
    minReplicas: 3
    maxReplicas: 9
    minCPU: 200m
    maxCPU: 2
    startup: 2m
    coldStart: {duration: 1m, factor: 2.5}
    prometheus: {buckets: [100ms, 1s], cpuUse: false}
  - name: db
background:
  - {name: cache, replicas: 2, cpu: 200m, memory: 1Gi, cpuUse: 50m}
cronJobs:
  - {name: report, schedule: "30 1 * * mon", duration: 10m, parallelism: 3, cpu: 1}
deploys:
  - {service: web, schedule: "0 0,2 * * *"}
  - {service: web, schedule: "0 1 * * *", cpuTime: 7ms}
`

func TestEveryKeyIsRead(t *testing.T) {
	w := load(t, everyKey)
	web, db := w.Services[0], w.Services[1]
	assert.Equal(t, []int{3 * hour, hour / 6}, []int{w.Steps(), w.WarmUp})
	assert.Equal(t, []float64{20, 40, 60}, []float64{web.Rates[0], web.Rates[hour], slices.Max(web.Rates)})
	assert.Equal(t, world.Service{
		Name: "web", Rates: web.Rates, Objective: time.Second,
		Shape:          service.Shape{CPUTime: 5 * time.Millisecond, IOWait: 40 * time.Millisecond, Threads: 2, Workers: 1},
		Calls:          []world.Call{{Service: 1, PerRequest: 0.5}},
		SlowDependency: world.SlowDependency{Schedule: world.Schedule{0, hour, 2 * hour}, Duration: 5 * time.Minute, Delay: 2 * time.Second},
		Size:           world.Size{CPU: 1500, Memory: 2048}, Limit: world.NoLimit,
		Replicas: 4, MinReplicas: 3, MaxReplicas: 9, MinCPU: 200, MaxCPU: 2000,
		Startup: 2 * time.Minute, ColdStart: world.ColdStart{Duration: time.Minute, Factor: 2.5},
		Deploys:    []world.Deploy{{CPUTime: 5 * time.Millisecond}, {Step: hour, CPUTime: 7 * time.Millisecond}, {Step: 2 * hour, CPUTime: 7 * time.Millisecond}},
		Prometheus: &scrape.Config{Interval: time.Minute, Range: 5 * time.Minute, Buckets: []float64{0.1, 1}},
	}, web)
	assert.Equal(t, world.Service{
		Name: "db", Rates: make([]float64, 3*hour), Objective: 200 * time.Millisecond,
		Shape: service.Shape{CPUTime: 20 * time.Millisecond, Threads: 64, Workers: 1},
		Size:  world.Size{CPU: 1000, Memory: 512}, Limit: world.LimitAtRequest, Startup: 30 * time.Second,
		Replicas: 2, MinReplicas: 2, MaxReplicas: 2000, MinCPU: 500, MaxCPU: 2000,
		Prometheus: &scrape.Config{Interval: time.Minute, Range: 5 * time.Minute, Buckets: scrape.Defaults().Buckets, CPUUse: true},
	}, db)
	assert.Equal(t, []world.Background{{Name: "cache", Size: world.Size{CPU: 200, Memory: 1024}, Replicas: 2, CPUUse: 50}}, w.Background)
	assert.Equal(t, []world.CronJob{{
		Background: world.Background{Name: "report", Size: world.Size{CPU: 1000, Memory: 512}, Replicas: 3, CPUUse: 1000},
		Schedule:   world.Schedule{hour + hour/2}, Duration: 10 * time.Minute,
	}}, w.CronJobs)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := load(t, everyKey).Services
	for name, text := range map[string]string{
		"Windows":          "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"document markers": "---" + everyKey + "---\n",
		"quoted values":    strings.NewReplacer("replicas: 4", `replicas: "4"`, "cpu: 1.5", "cpu: '1500m'", "true", "True").Replace(everyKey),
		"anchors":          strings.NewReplacer(`- {service: web, schedule: "0 0,2`, `- &web {service: web, schedule: "0 0,2`, `- {service: web, schedule: "0 1`, `- {<<: *web, schedule: "0 1`).Replace(everyKey),
	} {
		assert.Equal(t, want, load(t, text).Services, name)
	}
}

func TestOptionsCutTheRunShortAndMoveTheTraces(t *testing.T) {
	path := write(t, everyKey)
	elsewhere := filepath.Dir(write(t, ""))
	w, err := Load(path, Options{Days: new(1.0 / 24), TraceDir: elsewhere})
	require.NoError(t, err)
	assert.Equal(t, hour, w.Steps())
	assert.Equal(t, []string{path, filepath.Join(elsewhere, "rise.csv")}, w.Files)
	_, err = Load(path, Options{Days: new(0.0)})
	assert.ErrorContains(t, err, "days is 0")
}

func TestAMistakeGetsOneErrorWithItsPlaceAndCause(t *testing.T) {
	for _, tc := range [][3]string{
		{"objective:", "objectve:", `line 8: services[0]: unknown key "objectve"; the keys here are name, load, objective,`},
		{"objective: 1s", "objective: 200", `line 8: services[0].objective: "200" is not a duration in ms`},
		{"objective: 1s", "objective:", "line 8: services[0].objective: it is empty"},
		{"objective: 1s", "objective: [1s]", "line 8: services[0].objective: it must be a duration"},
		{"memory: 2Gi", "memory: 512", "line 15: services[0].memory: it is 512, but must be from 1Mi to 7656Mi"},
		{"memory: 2Gi", "memory: 2GB", `"2GB" is not an amount of memory`},
		{"cpu: 1.5", "cpu: 500", "line 14: services[0].cpu: it is 500, but must be from 100m to 3650m"},
		{"cpu: 1.5", "cpu: 1e999999999", "is not an amount of CPU"},
		{"replicas: 4", "replicas: 10", "replicas: it is 10, but must be from 3 to 9"},
		{"objective: 1s", `schedules: [{name: a, start: "0 25 * * *", duration: 1h, minReplicas: 1}]`, `line 8: services[0].schedules[0]: the schedule "0 25 * * *"`},
		{"objective: 1s", `schedules: [{name: a, start: "@daily", duration: 1h, timeZone: Berlin, minReplicas: 1}]`, `the time zone "Berlin" is unknown`},
		{"objective: 1s", `schedules: [{name: a, start: "@daily", duration: 1h}]`, "give minReplicas, maxReplicas or both"},
		{"objective: 1s", `schedules: [{name: a, start: "@daily", duration: 1h, minReplicas: 3, maxReplicas: 2}]`, "minReplicas: it is 3, but must be from 0 to 2"},
		{"peak: 60", `peak: 60, surges: [{schedule: "@daily", duration: 1h}]`, "load.surges[0].factor: it is required"},
		{"peak: 60", "peak: NaN", "load.peak: it is NaN, but must be from"},
		{"peak: 60, ", "", "line 7: services[0].load.peak: it is required"},
		{"rise.csv", "fall.csv", "line 7: services[0].load.trace: there is no file"},
		{"rise.csv", "s.yaml", "load.trace: "},
		{"shift: 1h", "shift: 2h", "rise.csv lasts 0.1667 days, but the run and its shift need 0.2083"},
		{"trace: rise.csv", "shape: square", `load.shape: unknown shape "square"`},
		{"shift: 1h", "shape: flat", "give either a trace or a shape"},
		{"- name: db", "- {name: db, calls: [{service: web}]}", "line 25: services[1].calls[0]: the calls form a cycle: db → web → db"},
		{"- name: db", "- {name: db, calls: [{service: db}]}", "the calls form a cycle: db → db"},
		{"service: db", "service: cache", `line 12: services[0].calls[0].service: there is no service "cache"`},
		{"- name: db", "- name: db\n  - name: idle", "line 26: services[2]: idle has no load, and no service calls it"},
		{"- name: db", "- {name: db, load: {shape: flat, peak: 100000}}", "the limit is 100000"},
		{"name: cache", "name: web", `line 27: background[0].name: "web" is also the name on line 6`},
		{"name: web", "name: Café", `line 6: services[0].name: "Café" is not a name`},
		{"@hourly", "every hour", "slowDependency.schedule: \"every hour\" is not a cron schedule"},
		{"@hourly", "TZ=UTC", "is not a cron schedule"},
		{"[100ms, 1s]", "[1s, 100ms]", "buckets[1]: each bucket must be above the one before it"},
		{"lag: 0s", "lag: 10s", "line 4: prometheus.lag: it is 10s, but must be a multiple of 15s"},
		{"warmUp: 10m", "warmUp: 3h", "line 3: warmUp: it is 3h0m0s, which leaves nothing"},
		{"replicas: 2, cpu: 200m", "replicas: 200, cpu: 3", "the run starts with 206 pods that request 608000m"},
		{"deploys:\n", "deploys:\n" + strings.Repeat("  - {}\n", 100), "line 30: deploys: it has 102 entries; the limit is 100"},
		{"threads: 2", "threads: 2\n    threads: 3", `line 12: mapping key "threads" already defined at line 11`},
		{"    threads", "\tthreads", "not YAML: line"},
		{`"0 1 * * *"`, "*/5 * * * *", "a schedule without quotes"},
		{"deploys:", "---\ndeploys:", "line 30: a second document"},
		{everyKey, "# nothing\n", "the file is empty"},
		{everyKey, "services: []", "line 1: services: it must list at least one service"},
		{everyKey, "- name: web", "line 1: it must be keys and values"},
		{everyKey, strings.Repeat("#", maxBytes+1), "the limit is 1 MiB"},
	} {
		require.Contains(t, everyKey, tc[0])
		_, err := Load(write(t, strings.Replace(everyKey, tc[0], tc[1], 1)), Options{})
		if assert.ErrorContains(t, err, tc[2]) {
			assert.Regexp(t, `^\S*s\.yaml: [^\n]*$`, err.Error())
		}
	}
}

func TestSeveralMistakesAreListedTogether(t *testing.T) {
	_, err := Load(write(t, strings.NewReplacer("5ms", "5", "2Gi", "lots").Replace(everyKey)), Options{})
	assert.ErrorContains(t, err, "line 9: ")
	assert.ErrorContains(t, err, "line 15: ")
}

func TestTheManualsExampleLoads(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/simulator.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	assert.Len(t, load(t, example).Services, 2)
}
