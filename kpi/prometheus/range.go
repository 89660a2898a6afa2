package prometheus

import (
	"cmp"
	"context"
	"errors"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/trimtab-go/trimtab/kpi"
)

var _ kpi.Ranger = (*Source)(nil)

// QueryRange implements kpi.Ranger.
func (s *Source) QueryRange(ctx context.Context, query kpi.RangeQuery) ([]kpi.RangeSeries, error) {
	matrix, err := s.matrix(ctx, query.Endpoint, query.Expr, promv1.Range{Start: query.Start, End: query.End, Step: query.Step})
	if err != nil {
		return nil, err
	}
	all := make([]kpi.RangeSeries, 0, len(matrix))
	for _, stream := range matrix {
		if stream == nil {
			continue
		}
		series := kpi.RangeSeries{Labels: make(map[string]string, len(stream.Metric)), Points: make([]kpi.Point, len(stream.Values))}
		for name, text := range stream.Metric {
			series.Labels[string(name)] = string(text)
		}
		for i, point := range stream.Values {
			series.Points[i] = kpi.Point{Time: point.Timestamp.Time().UTC(), Value: float64(point.Value)}
		}
		all = append(all, series)
	}
	return all, nil
}

func (s *Source) matrix(ctx context.Context, endpoint, expr string, span promv1.Range) (model.Matrix, error) {
	var value model.Value
	err := s.ask(ctx, cmp.Or(endpoint, s.options.Endpoint), historyName, func(ctx context.Context, api promv1.API, timeout promv1.Option) (err error) {
		var warnings promv1.Warnings
		value, warnings, _, err = api.QueryRange(ctx, expr, span, timeout)
		return cmp.Or(err, incomplete(warnings))
	})
	if err != nil {
		return nil, err
	}
	matrix, ok := value.(model.Matrix)
	if !ok {
		return nil, errors.New("the reply to a range query is not a matrix")
	}
	return matrix, nil
}
