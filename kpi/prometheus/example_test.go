package prometheus_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{"app":"web"},"value":[1767225600,"182"]}]}}`)
	}))
	defer server.Close()

	source, err := prometheus.New(prometheus.Options{Endpoint: server.URL})
	if err != nil {
		log.Fatal(err)
	}
	series, err := source.Query(context.Background(), kpi.Query{Expr: `p95_ms{app="web"}`})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(series[0].Labels["app"], series[0].Value)
	// Output: web 182
}
