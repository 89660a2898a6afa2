package workload

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
)

const (
	defaultBackoffLimit = 6
	// The wait before a failed pod is replaced doubles with each failure in a row.
	firstBackoff = 10 * time.Second
	maxBackoff   = 10 * time.Minute
)

// jobRecord remembers how a Job's pods ended, since they may be deleted before the Job is done.
type jobRecord struct {
	// counted says, of each pod that has been seen, whether its end has been counted.
	counted           map[types.UID]bool
	succeeded, failed int32
	doneIndexes       sets.Set[string]
	backoff           time.Duration
	retryAt           time.Time
}

func (c *Controllers) syncJobs(pods map[types.UID][]*corev1.Pod) {
	records := make(map[types.UID]*jobRecord, len(c.jobs))
	for _, job := range store.List[*batchv1.Job](c.api.Jobs) {
		if ended := endOf(job); ended != nil {
			if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil && c.reached(ended.LastTransitionTime.Add(time.Duration(*ttl)*time.Second)) {
				c.api.Delete(c.api.Jobs, job, nil)
			}
			continue
		}
		record := c.jobs[job.UID]
		if record == nil {
			record = &jobRecord{succeeded: job.Status.Succeeded, failed: job.Status.Failed, doneIndexes: sets.New[string]()}
		}
		records[job.UID] = record
		c.syncJob(job, record, pods[job.UID])
	}
	c.jobs = records
}

// endOf returns the condition that says how a Job ended, or nil.
func endOf(job *batchv1.Job) *batchv1.JobCondition {
	for i, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

func (c *Controllers) syncJob(job *batchv1.Job, record *jobRecord, pods []*corev1.Pod) {
	now, suspended := c.api.Now(), ptr.Deref(job.Spec.Suspend, false)
	active := record.observe(pods, now.Time)
	status := batchv1.JobStatus{Succeeded: record.succeeded, Failed: record.failed}
	if !suspended {
		status.StartTime = cmp.Or(job.Status.StartTime, &now)
	}

	want, complete := wantedPods(job, record.succeeded, len(active))
	stop := func(kind batchv1.JobConditionType, reason string) {
		condition := batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: now}
		if old := job.Status.Conditions; len(old) > 0 && old[0].Type == kind {
			condition = old[0]
		}
		want, status.Conditions = 0, []batchv1.JobCondition{condition}
	}
	switch deadline := job.Spec.ActiveDeadlineSeconds; {
	case complete:
		stop(batchv1.JobComplete, batchv1.JobReasonCompletionsReached)
		status.CompletionTime = &now
	case record.failed+restarts(active) > ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit):
		stop(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded)
	case suspended:
		stop(batchv1.JobSuspended, "JobSuspended")
	case deadline != nil && c.reached(status.StartTime.Add(time.Duration(*deadline)*time.Second)):
		stop(batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded)
	}

	n := count(c.scaleJob(job, record, active, want), "")
	status.Active, status.Ready = n.active, &n.ready
	if !equality.Semantic.DeepEqual(&status, &job.Status) {
		next := *job
		next.Status = status
		c.api.Jobs.Put(&next)
	}
}

// observe counts the pods that have ended since the last call, and returns the active ones.
// As in Kubernetes, a pod that is evicted, or that goes with its node, has failed.
func (r *jobRecord) observe(pods []*corev1.Pod, now time.Time) (active []*corev1.Pod) {
	fail := func() {
		r.failed++
		r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
		r.retryAt = now.Add(r.backoff)
	}
	vanished := r.counted
	r.counted = make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		switch {
		case apiserver.IsActive(pod):
			active = append(active, pod)
		case vanished[pod.UID]:
		case pod.Status.Phase == corev1.PodSucceeded:
			r.succeeded++
			r.doneIndexes.Insert(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
			r.backoff, r.retryAt = 0, time.Time{}
		default:
			fail()
		}
		r.counted[pod.UID] = !apiserver.IsActive(pod)
		delete(vanished, pod.UID)
	}
	for counted := range maps.Values(vanished) {
		if !counted {
			fail()
		}
	}
	return active
}

// wantedPods returns how many pods a Job should run, and whether it has done its work.
func wantedPods(job *batchv1.Job, succeeded int32, active int) (want int, complete bool) {
	parallelism := int(ptr.Deref(job.Spec.Parallelism, 1))
	switch {
	case job.Spec.Completions != nil:
		left := int(*job.Spec.Completions - succeeded)
		return max(0, min(parallelism, left)), left <= 0
	case succeeded > 0:
		// The pods share a queue, and one that succeeds has found it empty.
		return active, active == 0
	}
	return max(0, parallelism), false
}

func restarts(pods []*corev1.Pod) (total int32) {
	for _, pod := range pods {
		for i := range pod.Status.ContainerStatuses {
			total += pod.Status.ContainerStatuses[i].RestartCount
		}
	}
	return total
}

// scaleJob creates or deletes pods, and returns those that are then active.
func (c *Controllers) scaleJob(job *batchv1.Job, record *jobRecord, active []*corev1.Pod, want int) []*corev1.Pod {
	if surplus := len(active) - want; surplus > 0 {
		sortForRemoval(active)
		for _, pod := range active[:surplus] {
			record.counted[pod.UID] = true // The Job's own deletion is no failure.
			c.api.Delete(c.api.Pods, pod, nil)
		}
		return active[surplus:]
	}
	for len(active) < want && c.reached(record.retryAt) {
		pod := newPod(job, "Job", &job.Spec.Template)
		pod.OwnerReferences[0].APIVersion = batchv1.SchemeGroupVersion.String()
		pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
		pod.Labels = with(pod.Labels, batchv1.JobNameLabel, job.Name)
		pod.Labels[batchv1.ControllerUidLabel] = string(job.UID)
		if ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
			pod.Annotations = with(pod.Annotations, batchv1.JobCompletionIndexAnnotation, record.freeIndex(active))
		}
		if c.createPod(pod) != nil {
			break
		}
		record.counted[pod.UID] = false
		active = append(active, pod)
	}
	return active
}

// freeIndex returns the lowest completion index that is neither done nor being worked on.
func (r *jobRecord) freeIndex(active []*corev1.Pod) string {
	for i := 0; ; i++ {
		index := strconv.Itoa(i)
		has := func(pod *corev1.Pod) bool { return pod.Annotations[batchv1.JobCompletionIndexAnnotation] == index }
		if !r.doneIndexes.Has(index) && !slices.ContainsFunc(active, has) {
			return index
		}
	}
}
