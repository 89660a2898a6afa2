package autoscaler_test

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const linodeCSI = "linodebs.csi.linode.com"

var setups = map[string]func(*story, *line){
	"options":  (*story).setOptions,
	"group":    (*story).addGroup,
	"config":   (*story).setConfig,
	"resizes":  (*story).failResizes,
	"pool":     (*story).addPools,
	"stranger": (*story).addUnmanaged,
	"deploy":   (*story).deploy,
	"pod":      (*story).addPods,
	"budget":   (*story).addBudget,
	"node":     (*story).changeNode,
	"cloud":    (*story).changeCloud,
	"api":      (*story).changeAPI,
	"reserve":  (*story).reserve,
	"resize":   (*story).resizePods,
	"webhook":  (*story).setWebhook,
	"window":   (*story).addWindow,
	"policy":   (*story).setPolicy,
	"at-once":  (*story).limitDrains,
	"service":  (*story).addService,
	"forbid":   (*story).forbid,
	"exclude":  (*story).exclude,
	"stale":    func(s *story, _ *line) { s.cluster.HoldInformers() },
	"wipe":     (*story).wipe,
	"stateful": (*story).addStatefulSet,
	"job":      (*story).addJobs,
	"finish":   (*story).finishPods,
	"delete":   (*story).deletePods,
	"startup":  (*story).slowStartup,
	"replace":  (*story).addReplacements,
	"always":   (*story).alwaysServing,
	"daemonset": func(s *story, l *line) {
		s.cluster.Add(fake.DaemonSet(l.words[0], l.text("cpu", ""), l.text("memory", "")))
		s.cluster.Step()
	},
	"scale": func(s *story, l *line) {
		on := l.list("on")
		l.each(func(name, replicas string) {
			s.deployments[name].Spec.Replicas = new(int32(l.parseNumber(replicas)))
			s.on(on, func() { s.apply(name) })
		})
	},
	"cancel":  func(s *story, l *line) { require.NoError(s.t, s.autoscaler().Cancel(s.ctx, l.words[0])) },
	"paused":  func(s *story, l *line) { s.setPaused(l.words[0]) },
	"restart": func(s *story, _ *line) { s.kill() },
	"scan":    func(s *story, _ *line) { s.scan() },
	// wait lets time pass with no scan.
	"wait": func(s *story, l *line) { s.cluster.Advance(l.duration(l.words[0])) },
	"run": func(s *story, l *line) {
		s.cluster.Advance(l.duration(l.words[0]), append(slices.Clip(s.each), s.scan)...)
	},
	// until runs to a time since the story began.
	"until": func(s *story, l *line) {
		s.cluster.Advance(fake.NewClock().Now().Add(l.duration(l.words[0])).Sub(s.now()), append(slices.Clip(s.each), s.scan)...)
	},
	"mark": func(s *story, _ *line) {
		s.since = nil
		s.since = s.counters()
	},
}

func (s *story) setOptions(l *line) {
	o, down := &s.options, &s.options.ScaleDown
	// Most stories are about something other than the waits, so "hasty" turns them off.
	for _, word := range l.words {
		switch word {
		case "hasty":
			down.IgnorePaidHour, down.UnneededTime, down.DelayAfterAdd = true, new(time.Duration(0)), new(time.Duration(0))
		case "overrun":
			s.overrun = true
		default:
			*map[string]*bool{
				"dry-run": &o.DryRun, "enforce-min-size": &o.EnforceMinSize, "no-scale-down": &down.Disabled,
				"no-consolidation": &down.DisableConsolidation, "ignore-paid-hour": &down.IgnorePaidHour,
				"evict-local-storage": &down.EvictLocalStorage, "evict-system-pods": &down.EvictSystemPods,
			}[word] = true
		}
	}
	o.MaxNodesTotal, o.MaxHourlyCost = l.int("max-nodes", o.MaxNodesTotal), l.number("max-cost", o.MaxHourlyCost)
	o.MaxReservedCoresPerNamespace = l.number("namespace-cores", o.MaxReservedCoresPerNamespace)
	o.StartupTaints = append(o.StartupTaints, l.list("startup-taint")...)
	l.with("buffer-cpu", func(v string) { o.Buffer.MilliCPU = new(resource.MustParse(v)).MilliValue() })
	l.with("buffer-memory", func(v string) { o.Buffer.Memory = new(resource.MustParse(v)).Value() })
	o.Buffer.Pods = l.int("buffer-pods", o.Buffer.Pods)
	l.with("threshold", func(v string) { down.UtilizationThreshold = new(l.parseNumber(v)) })
	l.with("unneeded", func(v string) { down.UnneededTime = new(l.duration(v)) })
	o.StatusTaints = append(o.StatusTaints, l.list("status-taint")...)
	l.with("new-pod-delay", func(v string) { o.NewPodScaleUpDelay = l.duration(v) })
	l.with("system-pod-timeout", func(v string) { down.SystemPodTimeout = new(l.duration(v)) })
	l.with("job-wait", func(v string) { down.MaxJobWait = new(l.duration(v)) })
	l.with("max-grace", func(v string) { down.MaxGracefulTermination = new(l.duration(v)) })
}

func noSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Value: "true", Effect: corev1.TaintEffectNoSchedule}
}

func (s *story) addGroup(l *line) {
	config := lke.GroupConfig{Limits: nodegroup.Limits{Min: l.int("min", 0), Max: l.int("max", 50)}}
	l.with("label", func(key string) { config.Labels = map[string]string{key: "true"} })
	l.with("taint", func(key string) { config.Taints = []corev1.Taint{noSchedule(key)} })
	l.with("device", func(name string) {
		config.Resources = corev1.ResourceList{corev1.ResourceName(name): resource.MustParse("1")}
	})
	for _, short := range l.words {
		s.config.Groups[linodeType(short)] = config
	}
}

func (s *story) addPools(l *line) {
	spec := pool.Spec{Type: linodeType(l.words[0]), Count: l.int("nodes", 1)}
	l.with("label", func(key string) { spec.Labels = map[string]string{key: "true"} })
	l.with("taint", func(key string) { spec.Taints = []corev1.Taint{noSchedule(key)} })
	for _, name := range l.words[1:] {
		s.addPool(name, spec)
	}
}

func (s *story) addUnmanaged(l *line) {
	cpu, providerID := l.text("cpu", "100m"), l.text("provider-id", "")
	for _, name := range l.words {
		node := fake.Node(name, cpu, "8Gi")
		node.Spec.ProviderID = providerID
		s.cluster.Add(node)
	}
}

func (s *story) deploy(l *line) {
	name := l.words[0]
	d := fake.Deployment(name, int32(l.int("replicas", 1)), l.text("cpu", ""), l.text("memory", ""))
	d.Namespace = l.text("namespace", d.Namespace)
	l.with("app", func(app string) {
		d.Spec.Template.Labels = map[string]string{"app": app, "track": name}
		d.Spec.Selector = &metav1.LabelSelector{MatchLabels: d.Spec.Template.Labels}
	})
	s.shape(l, name, &d.Spec.Template.ObjectMeta, &d.Spec.Template.Spec)
	s.deployments[name] = d
	s.on(l.list("on"), func() { s.apply(name) })
}

// apply keeps an existing Deployment's identity, so that a new template is a rollout.
func (s *story) apply(name string) {
	wanted := s.deployments[name]
	deployments := s.cluster.Client().AppsV1().Deployments(wanted.Namespace)
	live, err := deployments.Get(s.ctx, name, metav1.GetOptions{})
	if err != nil {
		s.cluster.Add(wanted)
		return
	}
	live.Spec.Replicas, live.Spec.Template = wanted.Spec.Replicas, wanted.Spec.Template
	_, err = deployments.Update(s.ctx, live, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

func (s *story) addPods(l *line) {
	cpu, on, volume := l.text("cpu", ""), l.list("on"), l.text("volume", "") != ""
	model := fake.Pod(l.words[0], cpu, l.text("memory", ""))
	l.with("app", func(app string) { model.Labels = map[string]string{"app": app} })
	l.with("unschedulable", func(string) {
		model.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	})
	s.shape(l, l.words[0], &model.ObjectMeta, &model.Spec)
	s.on(on, func() {
		for _, name := range l.words {
			pod := model.DeepCopy()
			if pod.Name = name; volume {
				pod.Spec.Volumes = append(pod.Spec.Volumes, s.addVolume(name))
			}
			s.cluster.Add(pod)
		}
	})
}

func (s *story) addVolume(name string) corev1.Volume {
	s.cluster.Add(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: linodeCSI, VolumeHandle: name},
		}},
	}, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	})
	return corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

func (s *story) shape(l *line, app string, meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	siblings := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	for _, key := range []string{"safe-to-evict", "safe-to-evict-local-volumes", "daemonset-pod", "pod-scale-up-delay"} {
		l.with(key, func(v string) { metav1.SetMetaDataAnnotation(meta, "cluster-autoscaler.kubernetes.io/"+key, v) })
	}
	l.with("grace", func(v string) { spec.TerminationGracePeriodSeconds = new(int64(l.duration(v).Seconds())) })
	l.with("priority", func(v string) { spec.Priority = new(int32(l.parseNumber(v))) })
	l.with("selector", func(key string) { spec.NodeSelector = map[string]string{key: "true"} })
	l.with("in-pool", func(name string) {
		spec.NodeSelector = map[string]string{"lke.linode.com/pool-id": string(s.instance(name))}
	})
	l.with("scheduler", func(name string) { spec.SchedulerName = name })
	l.with("tolerates", func(key string) {
		spec.Tolerations = []corev1.Toleration{{Key: strings.TrimPrefix(key, "everything"), Operator: corev1.TolerationOpExists}}
	})
	l.with("device", func(name string) {
		spec.Containers[0].Resources.Requests[corev1.ResourceName(name)] = resource.MustParse("1")
	})
	l.with("scratch", func(medium string) {
		source := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMedium(strings.TrimPrefix(medium, "Disk"))}
		spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: source}}}
	})
	l.with("host-path", func(path string) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
	})
	l.with("tolerates-effect", func(effect string) {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(effect)}}
	})
	l.with("finalizer", func(name string) { meta.Finalizers = []string{name} })
	l.with("one-per", func(string) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: siblings}},
		}}
	})
	l.with("spread-taints", func(policy string) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: siblings, NodeTaintsPolicy: new(corev1.NodeInclusionPolicy(policy)),
		}}
	})
}

func (s *story) addBudget(l *line) {
	app := l.text("app", l.words[0])
	budget := fake.Budget(app, int32(l.int("min-available", 0)))
	budget.Name, budget.Namespace = l.words[0], s.deployments[app].Namespace
	l.with("min-share", func(v string) { budget.Spec.MinAvailable = new(intstr.Parse(v)) })
	l.with("max-unavailable", func(v string) { budget.Spec.MinAvailable, budget.Spec.MaxUnavailable = nil, new(intstr.Parse(v)) })
	s.cluster.Add(budget)
	s.cluster.Step()
}

func (s *story) changeNode(l *line) {
	ready, volume, taint, untaint, annotation := l.text("ready", ""), l.text("volume", ""), l.text("taint", ""), l.text("untaint", ""), l.text("annotate", "")
	memory, cordon, effect := l.text("memory", ""), l.text("cordon", "") != "", corev1.TaintEffect(l.text("effect", "NoSchedule"))
	for _, name := range l.words {
		s.editNode(name, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == untaint })
			if node.Spec.Unschedulable = node.Spec.Unschedulable || cordon; taint != "" {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint, Effect: effect})
			}
			if key, value, ok := strings.Cut(annotation, "="); ok {
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
			}
			if memory != "" {
				node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse(memory)
			}
		})
		if ready != "" {
			require.NoError(s.t, s.cluster.SetNodeReady(s.node(name).Name, ready == "true"))
		}
		switch volume {
		case "attached":
			s.cluster.Add(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.VolumeAttachmentSpec{NodeName: s.node(name).Name}})
		case "detached":
			require.NoError(s.t, s.cluster.Client().StorageV1().VolumeAttachments().Delete(s.ctx, name, metav1.DeleteOptions{}))
		}
	}
}

func (s *story) changeCloud(l *line) {
	s.faulty = true
	for _, word := range l.words {
		map[string]func(){
			"down":     func() { s.cloud.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(500)) },
			"nonsense": func() { s.cloud.Fail(fake.LKEAnyCall, -1, fake.LKEReply(200, "application/json", "{}")) },
			"healed":   s.cloud.Heal,
		}[word]()
	}
	l.with("sold-out", func(short string) { s.cloud.SetSoldOut(linodeType(short), true) })
	l.with("in-stock", func(short string) { s.cloud.SetSoldOut(linodeType(short), false) })
	l.with("account-limit", func(v string) { s.cloud.SetAccountLimit(int(l.parseNumber(v))) })
	l.with("never-join", func(v string) { s.cloud.StallBoots(int(l.parseNumber(v)), fake.MachineBooting) })
	l.with("stay-tainted", func(v string) { s.cloud.StallBoots(int(l.parseNumber(v)), fake.MachineInitialized) })
	l.with("stale-lists", func(v string) { s.cloud.FreezeLists(l.duration(v)) })
	l.with("deletes", func(name string) { s.cloud.DeletePool(s.poolID(name)) })
	l.with("recycles", func(name string) { s.cloud.RecyclePool(s.poolID(name)) })
	l.with("grows", func(name string) { s.cloud.UpdatePool(s.poolID(name), func(p *pool.Pool) { p.Count++ }) })
	l.with("autoscales", func(name string) { s.cloud.UpdatePool(s.poolID(name), func(p *pool.Pool) { p.Autoscaled = true }) })
	l.with("hands-over", func(name string) { s.cloud.UpdatePool(s.poolID(name), func(p *pool.Pool) { p.Autoscaled = false }) })
	l.with("locks", func(name string) { s.cloud.UpdatePool(s.poolID(name), func(p *pool.Pool) { p.Locked = true }) })
	for _, outcome := range l.list("creates") {
		s.cloud.Fail(fake.LKECreatePool, 1, map[string]fake.LKEFault{
			"ok": {}, "lost": fake.LKELostReply(), "429": fake.LKEStatus(429).RetryAfter(time.Second), "408": fake.LKEStatus(408), "400": fake.LKEError(400, "No."),
		}[outcome])
	}
	l.with("orders", func(name string) {
		made, err := s.cloud.Client().Create(s.ctx, pool.Spec{Type: "g6-standard-2", Count: 1})
		require.NoError(s.t, err)
		s.names[made.ID] = name
	})
	l.with("static-pods", s.addStaticPods)
	// A taint that new nodes carry, from their registration, for a time after they are otherwise usable.
	l.with("taints-new-nodes", func(key string) { s.taintNewNodes(key, l.duration(l.text("for", "1000h"))) })
}

func (s *story) addStaticPods(cpu string) {
	has := map[string]bool{}
	s.each = append(s.each, func() {
		for _, node := range s.cluster.Nodes() {
			if !has[node.Name] {
				pod := fake.Pod("static-"+node.Name, cpu, "")
				pod.Annotations, pod.Spec.NodeName = map[string]string{corev1.MirrorPodAnnotationKey: "file"}, node.Name
				s.cluster.Add(pod)
				has[node.Name] = true
			}
		}
	})
}

func (s *story) taintNewNodes(key string, lasting time.Duration) {
	began := s.now()
	s.each = append(s.each, func() {
		for _, m := range s.cloud.Machines() {
			if node := s.nodeOf(m.PoolID); node != nil && m.Created.After(began) {
				node = node.DeepCopy()
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
				if s.now().Sub(m.Created) < 3*time.Minute+lasting {
					node.Spec.Taints = append(node.Spec.Taints, noSchedule(key))
				}
				s.cluster.Add(node)
			}
		}
	})
}

func (s *story) changeAPI(l *line) {
	if s.faulty = true; l.words[0] == "healed" {
		for _, mend := range s.mend {
			mend()
		}
		return
	}
	refused := l.text("only", "")
	s.mend = append(s.mend, s.cluster.Intercept(func(r fake.Request) error {
		if refused == "" || refused == r.Resource || refused == r.Subresource {
			return errors.New("connection refused")
		}
		return nil
	}))
}

func (s *story) demand(name string) nodegroup.Demand {
	d := s.deployments[name]
	return nodegroup.Demand{
		Owner: name, Namespace: d.Namespace, Selector: d.Spec.Selector, Template: &d.Spec.Template, WorkloadKind: "Deployment", WorkloadName: name,
	}
}

func (s *story) reserve(l *line) {
	r := nodegroup.Reservation{
		Demand: s.demand(l.words[0]), Claim: nodegroup.Claim{Pods: l.int("pods", 0), MilliCPU: int64(l.int("millicpu", 0))},
		Priority: l.number("priority", 0), MinPods: l.int("min", 0), TTL: l.duration(l.text("ttl", "100h")),
	}
	r.Handover, r.MaySurge = l.duration(l.text("handover", "0s")), l.text("surge", "") != ""
	s.sizeReservation(l, &r)
	for _, name := range l.list("release") {
		r.Release = append(r.Release, s.instance(name))
	}
	require.NoError(s.t, s.autoscaler().Reserve(s.ctx, r))
}
