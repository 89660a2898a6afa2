package status

import (
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// errorRateStep is the least change of an error rate that is worth an early write. A low one moves by a tenth all the time.
const errorRateStep = 0.01

// metricsStatus keeps the name of the preset through a pass that found none, so that the search goes on preferring it.
func metricsStatus(previous *v1alpha1.MetricsStatus, result *Result) *v1alpha1.MetricsStatus {
	requests := result.Requests
	switch {
	case !result.Measured && previous != nil:
		return &v1alpha1.MetricsStatus{Name: previous.Name}
	case requests == nil:
		return nil
	}
	status := &v1alpha1.MetricsStatus{Load: number(requests.Load), ErrorRate: number(requests.ErrorRate)}
	var messages []string
	if series := requests.Series; series != nil {
		status.Name, status.Series, status.Range = series.Preset(), Clip(series.String()), model.Duration(series.Range).String()
		if series.Interval > 0 {
			status.ScrapeInterval = model.Duration(series.Interval).String()
		} else if series.IntervalErr != nil {
			messages = append(messages, "the scrape interval is unknown: "+series.IntervalErr.Error())
		}
	} else if named := result.Spec.Metrics.Preset; previous != nil && (named == "" || named == previous.Name) {
		status.Name = previous.Name
	}
	if requests.Unlisted != "" {
		messages = append(messages, requests.Unlisted+", so those in front of the workload are taken to have its name")
	}
	if err := requests.Load.Err(); err != nil && !result.lacksPodsFor(requests.Load) {
		messages = append(messages, err.Error())
	}
	status.Message = Clip(strings.Join(messages, "; "))
	return status
}

func number(value kpi.Value) *float64 {
	if known, ok := value.Get(); ok {
		return &known
	}
	return nil
}

// MetricsName returns the preset that the status names, or "".
func (r *Record) MetricsName() string {
	return ptr.Deref(r.Current.Metrics, v1alpha1.MetricsStatus{}).Name
}

// sameMetrics compares what must be written at once.
func sameMetrics(a, b *v1alpha1.MetricsStatus) bool {
	return (a == nil) == (b == nil) && (a == nil || a.Name == b.Name && a.Range == b.Range)
}

// metricsDrifted is called only for those that are the same.
func metricsDrifted(a, b *v1alpha1.MetricsStatus) bool {
	if a == nil {
		return false
	}
	before, after := ptr.Deref(a.ErrorRate, 0), ptr.Deref(b.ErrorRate, 0)
	return a.Message != b.Message || a.Series != b.Series || apart(ptr.Deref(a.Load, 0), ptr.Deref(b.Load, 0)) ||
		apart(before, after) && max(before-after, after-before) >= errorRateStep
}
