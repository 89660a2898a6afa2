package v1alpha1_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// serve returns a client for a server that always gives the reply, and the requests that it gets.
func serve(t *testing.T, reply string) (v1alpha1.Interface, <-chan string) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.Method + " " + r.URL.String() + " " + string(body)
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	client, err := v1alpha1.NewForConfig(&rest.Config{Host: server.URL, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf}})
	require.NoError(t, err)
	return client, requests
}

func TestStatusIsSentAsJSONToItsSubresource(t *testing.T) {
	client, requests := serve(t, `{"apiVersion":"ido.intel.com/v1alpha1","kind":"KPIProfile"}`)
	_, err := client.KPIProfiles("shop").UpdateStatus(t.Context(), &v1alpha1.KPIProfile{
		ObjectMeta: metav1.ObjectMeta{Name: "p95"}, Status: v1alpha1.KPIProfileStatus{Reason: "no query"},
	}, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.Regexp(t, `^PUT /apis/ido.intel.com/v1alpha1/namespaces/shop/kpiprofiles/p95/status .*"status":{"resolved":false,"reason":"no query"}`, <-requests)
}

func TestOddPropsDoNotSpoilAList(t *testing.T) {
	client, requests := serve(t, `{"apiVersion":"ido.intel.com/v1alpha1","kind":"KPIProfileList","items":[
		{"spec":{"props":{"endpoint":"http://prometheus:9090","retries":3}}},
		{"spec":{"props":{"endpoint":9090}}},
		{"spec":{"props":{"endpoint":{"host":"a"}}}},
		{"spec":{"props":{"endpoint":null}}},
		{"spec":{"props":{}}},
		{"spec":{"props":null}}]}`)
	list, err := client.KPIProfiles("").List(t.Context(), metav1.ListOptions{LabelSelector: "a=b"})
	require.NoError(t, err)
	assert.Equal(t, "GET /apis/ido.intel.com/v1alpha1/kpiprofiles?labelSelector=a%3Db ", <-requests)
	var endpoints []string
	for _, each := range list.Items {
		endpoints = append(endpoints, each.Spec.Props.Endpoint)
	}
	assert.Equal(t, []string{"http://prometheus:9090", "9090", `{"host":"a"}`, "", "", ""}, endpoints)
}
