// Package scenario reads the YAML file that describes a simulated cluster. docs/simulator.md gives the format.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/trace"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// Limits on a scenario.
const (
	maxBytes     = 1 << 20
	minDays      = 0.01
	maxDays      = 60
	maxServices  = 50
	maxEntries   = 100
	maxRate      = 100_000
	maxFirstPods = 2000
	// maxFirstNodes is how many nodes' worth the first pods may request. Badly packed, they still fit in one group.
	maxFirstNodes = 80
)

// Options are the choices that lie outside the file.
type Options struct {
	// Days cuts a longer scenario short, unless it is nil.
	Days *float64
	// TraceDir replaces the scenario's folder as the one where relative trace paths start.
	TraceDir string
	Seed     uint64
}

// Load reads a scenario and its traces.
func Load(path string, options Options) (*world.World, error) {
	mostDays := ptr.Deref(options.Days, maxDays)
	if math.IsNaN(mostDays) || mostDays < minDays {
		return nil, fmt.Errorf("days is %v, but must be at least %v", mostDays, minDays)
	}
	text, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	top, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := reader{
		traceDir: cmp.Or(options.TraceDir, filepath.Dir(path)), traces: map[traceColumn]trace.Trace{}, names: map[string]int{},
		// A Monday, as the generated shapes assume.
		world: &world.World{Name: filepath.Base(path), Files: []string{path}, Seed: options.Seed, Start: time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)},
	}
	r.read(top, mostDays)
	for i, problem := range *top.problems {
		(*top.problems)[i] = fmt.Errorf("%s: %w", path, problem)
	}
	if err := errors.Join(*top.problems...); err != nil {
		return nil, err
	}
	return r.world, nil
}

type reader struct {
	world    *world.World
	length   time.Duration
	traceDir string
	// traces holds the files that have been read, and names the line of each workload's name.
	traces map[traceColumn]trace.Trace
	names  map[string]int
}

func (r *reader) read(top value, mostDays float64) {
	w := r.world
	get := top.mapping("days", "warmUp", "prometheus", "services", "background", "cronJobs", "deploys")
	r.length = world.Days(min(get("days").number(2, minDays, maxDays), mostDays)).Truncate(time.Minute)
	warmUp := get("warmUp").multiple(time.Minute, time.Duration(world.DefaultWarmUp(r.length))*world.Step, 0, maxDays*world.Day)
	if w.WarmUp = int(warmUp / world.Step); warmUp >= r.length {
		get("warmUp").failf("it is %v, which leaves nothing of a run of %v to score", warmUp, r.length)
	}
	r.readServices(get("services"), readPrometheus(get("prometheus"), scrape.Defaults()))
	for _, item := range get("background").list(maxEntries) {
		get := item.mapping("name", "replicas", "cpu", "memory", "cpuUse")
		w.Background = append(w.Background, r.readPods(get, get("replicas")))
	}
	for _, item := range get("cronJobs").list(maxEntries) {
		get := item.mapping("name", "schedule", "duration", "parallelism", "cpu", "memory", "cpuUse")
		w.CronJobs = append(w.CronJobs, world.CronJob{
			Background: r.readPods(get, get("parallelism")), Schedule: r.readSchedule(get("schedule")),
			Duration: get("duration").required().duration(0, world.Step, world.Day),
		})
	}
	r.readDeploys(get("deploys"))
	r.checkFirstPods(top)
}

func (r *reader) readName(v value) string {
	name := v.required().text()
	if name == "" {
		return ""
	}
	// Kubernetes adds two suffixes to make a pod's name.
	const longest = 40
	if len(name) > longest || len(validation.IsDNS1123Label(name)) > 0 {
		v.failf("%.60q is not a name: use at most %d lower-case letters, digits and inner hyphens", name, longest)
		return ""
	}
	if line, taken := r.names[name]; taken {
		v.failf("%q is also the name on line %d", name, line)
	}
	r.names[name] = v.line
	return name
}

// readSize keeps a pod small enough for the nodes that a run starts with and that the baselines buy.
func readSize(cpu, memory value, leastCPU int) world.Size {
	room := world.FirstNode().Room()
	return world.Size{CPU: cpu.cpu(world.TemplateCPU, leastCPU, room.CPU), Memory: memory.memory(world.PodMemory, 1, room.Memory)}
}

func (r *reader) readPods(get mapping, count value) world.Background {
	pods := world.Background{
		Name: r.readName(get("name")), Size: readSize(get("cpu").required(), get("memory"), 1), Replicas: count.integer(1, 1, 200),
	}
	pods.CPUUse = get("cpuUse").cpu(pods.CPU, 0, pods.CPU)
	return pods
}

func (r *reader) readSchedule(v value) (steps world.Schedule) {
	text := v.required().text()
	if text == "" {
		return nil
	}
	// The library also takes a time zone or an interval, which a CronJob's schedule does not.
	if strings.Contains(text, "=") || strings.HasPrefix(text, "@every") {
		v.failf("%.60q is not a cron schedule: give five fields in UTC, such as \"0 9 * * 1-5\"", text)
		return nil
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		v.failf("%.60q is not a cron schedule such as \"0 9 * * 1-5\": %.100s", text, err)
		return nil
	}
	start := r.world.Start
	for at := schedule.Next(start.Add(-time.Second)); !at.IsZero() && at.Sub(start) < r.length; at = schedule.Next(at) {
		steps = append(steps, int(at.Sub(start)/world.Step))
	}
	return steps
}

func (r *reader) readDeploys(list value) {
	for _, item := range list.list(maxEntries) {
		get := item.mapping("service", "schedule", "cpuTime")
		i, schedule := r.serviceNamed(get("service")), r.readSchedule(get("schedule"))
		var cpuTime time.Duration
		if get("cpuTime").given() {
			cpuTime = readCPUTime(get("cpuTime"))
		}
		if i < 0 {
			continue
		}
		for _, step := range schedule {
			r.world.Services[i].Deploys = append(r.world.Services[i].Deploys, world.Deploy{Step: step, CPUTime: cpuTime})
		}
	}
	// A release that states no CPU time has that of the one before it.
	for _, s := range r.world.Services {
		slices.SortStableFunc(s.Deploys, func(a, b world.Deploy) int { return cmp.Compare(a.Step, b.Step) })
		cpuTime := s.Shape.CPUTime
		for i := range s.Deploys {
			cpuTime = cmp.Or(s.Deploys[i].CPUTime, cpuTime)
			s.Deploys[i].CPUTime = cpuTime
		}
	}
}

func (r *reader) checkFirstPods(top value) {
	var pods int
	var total world.Size
	add := func(size world.Size, replicas int) {
		pods, total.CPU, total.Memory = pods+replicas, total.CPU+replicas*size.CPU, total.Memory+replicas*size.Memory
	}
	for _, s := range r.world.Services {
		add(s.Size, s.Replicas)
	}
	for _, b := range r.world.Background {
		add(b.Size, b.Replicas)
	}
	room := world.FirstNode().Room()
	if pods > maxFirstPods || total.CPU > maxFirstNodes*room.CPU || total.Memory > maxFirstNodes*room.Memory {
		top.failf("the run starts with %d pods that request %dm and %dMi; the limits are %d pods, %dm and %dMi",
			pods, total.CPU, total.Memory, maxFirstPods, maxFirstNodes*room.CPU, maxFirstNodes*room.Memory)
	}
}
