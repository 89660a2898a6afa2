package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// readQueryRange reads a reply of Prometheus's query_range. choice, if not empty, is part of the wanted series' labels.
func readQueryRange(text, choice string) (table, error) {
	var reply struct {
		Error string
		Data  struct {
			ResultType string
			Result     model.Matrix
		}
	}
	switch err := json.Unmarshal([]byte(text), &reply); {
	case reply.Error != "":
		return table{}, fmt.Errorf("it holds an error from Prometheus: %.200q", reply.Error)
	case err != nil:
		return table{}, fmt.Errorf("it is not a reply of Prometheus's query_range: %w", err)
	case reply.Data.ResultType != model.ValMatrix.String():
		return table{}, fmt.Errorf(`its resultType is %.40q, but a reply of query_range has "matrix"`, reply.Data.ResultType)
	}
	series := slices.DeleteFunc(reply.Data.Result, func(s *model.SampleStream) bool { return s == nil || !strings.Contains(s.Metric.String(), choice) })
	switch {
	case len(series) == 0 && choice != "":
		return table{}, fmt.Errorf("no series has %.40q in its labels", choice)
	case len(series) == 0:
		return table{}, errors.New("the query found no series")
	case len(series) > 1:
		return table{}, fmt.Errorf("it has %d series, such as %.100s and %.100s; sum them in the query, or %s", len(series), series[0].Metric, series[1].Metric, howToChoose)
	case len(series[0].Values) > MaxRows:
		return table{}, fmt.Errorf("more than the limit of %d rows", MaxRows)
	}
	t := table{layout: layout{separator: ',', unit: 1, timeName: "time", rateName: series[0].Metric.String(), surelyRate: choice != ""}}
	for _, sample := range series[0].Values {
		// A step without a value is a gap, like one that Prometheus leaves out.
		if !math.IsNaN(float64(sample.Value)) {
			t.times, t.rates = append(t.times, cell{1, sample.Timestamp.String()}), append(t.rates, cell{1, sample.Value.String()})
		}
	}
	return t, nil
}
