package prometheus_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/kpitest"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// scriptedServer answers each query with the handler that is stored under its text.
type scriptedServer struct {
	handlers sync.Map
	history  atomic.Value
	down     atomic.Bool
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("query")
	handler, scripted := s.handlers.Load(query)
	switch {
	case s.down.Load():
		w.WriteHeader(http.StatusUnprocessableEntity)
		fmt.Fprintf(w, `{"status":"error","errorType":"execution","error":"no store for %s"}`, r.Header.Get("Authorization"))
	case scripted:
		handler.(http.HandlerFunc)(w, r)
	case strings.HasSuffix(r.URL.Path, "/query"):
		fmt.Fprint(w, success("vector", "[]"))
	case strings.Contains(query, `namespace="shop"`):
		fmt.Fprint(w, s.history.Load().(string))
	default:
		fmt.Fprint(w, success("matrix", "[]"))
	}
}

func (s *scriptedServer) on(expr string, handler http.HandlerFunc) kpi.Query {
	s.handlers.Store(expr, handler)
	return kpi.Query{Name: "shop/profile", Expr: expr}
}

func (s *scriptedServer) reply(expr string, status int, body string) kpi.Query {
	return s.on(expr, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func TestConformance(t *testing.T) {
	kpitest.Run(t, func(t *testing.T) kpitest.Harness {
		const token = "hunter2"
		server := &scriptedServer{}
		encoded := func(value model.Value) string {
			text, err := json.Marshal(value)
			require.NoError(t, err)
			return success(value.Type().String(), string(text))
		}
		return kpitest.Harness{
			Source: newSource(t, prometheus.Options{Endpoint: serve(t, server.ServeHTTP).URL, TokenFile: writeFile(t, token)}),
			Secret: token,
			Serve: func(name string, samples []kpitest.Sample) kpi.Query {
				vector := model.Vector{}
				for _, sample := range samples {
					metric := model.Metric{}
					for label, value := range sample.Labels {
						metric[model.LabelName(label)] = model.LabelValue(value)
					}
					vector = append(vector, &model.Sample{Metric: metric, Value: model.SampleValue(sample.Value), Timestamp: 1})
				}
				return server.reply(name, http.StatusOK, encoded(vector))
			},
			Scalar: func(value float64) kpi.Query {
				return server.reply(strconv.FormatFloat(value, 'g', -1, 64), http.StatusOK, encoded(&model.Scalar{Value: model.SampleValue(value), Timestamp: 1}))
			},
			Invalid: func() kpi.Query {
				return server.reply("(", http.StatusBadRequest, `{"status":"error","errorType":"bad_data","error":"parse error"}`)
			},
			Hang: func(arrived func()) kpi.Query {
				return server.on("hang", func(_ http.ResponseWriter, r *http.Request) {
					arrived()
					<-r.Context().Done()
				})
			},
			Disconnect: func() { server.down.Store(true) },
			ServeHistory: func(cores, bytes float64) kpi.HistoryQuery {
				start := time.Unix(6000, 0)
				var matrix model.Matrix
				for figure, value := range map[model.LabelValue]float64{"cpu": cores, "memory": bytes} {
					stream := &model.SampleStream{Metric: model.Metric{"container": "app", "trimtab_figure": figure}}
					for step := range int64(3) {
						stream.Values = append(stream.Values, model.SamplePair{Timestamp: model.TimeFromUnix(start.Unix() + 60*step), Value: model.SampleValue(value)})
					}
					matrix = append(matrix, stream)
				}
				server.history.Store(encoded(matrix))
				web := kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}
				return kpi.HistoryQuery{Workload: web, Start: start, End: start.Add(2 * time.Minute), Step: time.Minute}
			},
		}
	})
}
