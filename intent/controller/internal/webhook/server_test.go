package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
)

const serviceHost = "sizing.trimtab.svc"

// world is a fake cluster whose API server sends each probe, over TLS, to one replica.
type world struct {
	*fake.Cluster
	t        *testing.T
	ctx      context.Context
	admitter Admitter
	// behindService is the replica that is called.
	behindService *replica
}

type replica struct {
	*Server
	address string
}

func newWorld(t *testing.T) *world {
	w := &world{Cluster: fake.NewCluster(fake.ClusterOptions{}), t: t, ctx: klog.NewContext(t.Context(), logr.Discard())}
	caches, err := cluster.New(w.Client(), w.Intents(), cluster.Options{Factory: w.Informers(), Selector: labels.Everything()})
	require.NoError(t, err)
	caches.UsePolicies(w.ctx)
	w.admitter = Admitter{caches, spec.Policy{Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 10, MinCPU: 100, MaxCPU: 4000}, MaxMemory: 8 << 30}}

	entry := func(resource string) admissionregistrationv1.MutatingWebhook {
		return admissionregistrationv1.MutatingWebhook{
			Name:         resource,
			ClientConfig: admissionregistrationv1.WebhookClientConfig{Service: &admissionregistrationv1.ServiceReference{Namespace: "trimtab", Name: "sizing"}},
			Rules:        []admissionregistrationv1.RuleWithOperations{{Rule: admissionregistrationv1.Rule{Resources: []string{resource}}}},
		}
	}
	w.Add(&admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "sizing"}, Webhooks: []admissionregistrationv1.MutatingWebhook{entry("pods"), entry("configmaps")},
	})
	client := w.Client().(interface {
		sync.Locker
		PrependReactor(verb, resource string, reaction k8stesting.ReactionFunc)
	})
	client.PrependReactor("create", "configmaps", func(action k8stesting.Action) (bool, runtime.Object, error) {
		create := action.(k8stesting.CreateActionImpl)
		assert.NotEmpty(t, create.CreateOptions.DryRun)
		// The fake holds its lock while it reacts.
		client.Unlock()
		defer client.Lock()
		var answer corev1.ConfigMap
		if admitted, err := w.call(w.behindService, "configmaps", encode(t, create.Object)); err == nil {
			assert.NoError(t, json.Unmarshal(admitted, &answer))
		}
		return true, &answer, nil
	})
	return w
}

func encode(t *testing.T, object any) []byte {
	encoded, err := json.Marshal(object)
	require.NoError(t, err)
	return encoded
}

// start returns a replica that has made its first check. Its own clock stands still, so the test makes the later ones.
func (w *world) start() *replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	r := &replica{&Server{
		Admitter: w.admitter, Client: w.Client(), Configuration: "sizing", Namespace: "trimtab", Interval: time.Minute, Clock: noTimers{w.Clock()},
	}, listener.Addr().String()}
	w.behindService = r
	stop, err := r.Start(w.ctx, listener)
	require.NoError(w.t, err)
	w.t.Cleanup(stop)
	require.Eventually(w.t, func() bool { return r.checked.Load() != nil }, time.Minute, time.Millisecond)
	return r
}

type noTimers struct{ *fake.Clock }

func (noTimers) After(time.Duration) <-chan time.Time { return nil }

func (w *world) configuration() *admissionregistrationv1.MutatingWebhookConfiguration {
	found, err := w.Client().AdmissionregistrationV1().MutatingWebhookConfigurations().Get(w.ctx, "sizing", metav1.GetOptions{})
	require.NoError(w.t, err)
	return found
}

func (w *world) configure(change func(*admissionregistrationv1.MutatingWebhook)) {
	configuration := w.configuration()
	for i := range configuration.Webhooks {
		change(&configuration.Webhooks[i])
	}
	w.Add(configuration)
}

func (w *world) trusted() int {
	all, _ := cert.ParseCertsPEM(w.configuration().Webhooks[0].ClientConfig.CABundle)
	return len(all)
}

// call does what the API server does with a new object, and returns it as patched.
func (w *world) call(r *replica, resource string, object []byte) ([]byte, error) {
	return w.callTrusting(w.configuration().Webhooks[0].ClientConfig, r, resource, object)
}

func (w *world) callTrusting(config admissionregistrationv1.WebhookClientConfig, r *replica, resource string, object []byte) ([]byte, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CABundle)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		RootCAs: roots, ServerName: config.Service.Name + ".trimtab.svc", Time: w.Clock().Now,
	}}}
	reply, err := client.Post("https://"+r.address, "application/json", bytes.NewReader(encode(w.t, admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "one", Operation: admissionv1.Create, Namespace: "default", Resource: metav1.GroupVersionResource{Resource: resource}, Object: runtime.RawExtension{Raw: object},
	}})))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var review admissionv1.AdmissionReview
	require.NoError(w.t, json.NewDecoder(reply.Body).Decode(&review))
	require.True(w.t, review.Response.Allowed)
	require.EqualValues(w.t, "one", review.Response.UID)
	if review.Response.Patch == nil {
		return object, nil
	}
	patch, err := jsonpatch.DecodePatch(review.Response.Patch)
	require.NoError(w.t, err)
	return patch.Apply(object)
}

func (w *world) answers(r *replica) bool {
	_, err := w.call(r, "pods", []byte("{}"))
	return err == nil
}

func TestEveryReplicaIsTrusted(t *testing.T) {
	w := newWorld(t)
	first, second := w.start(), w.start()
	for _, r := range []*replica{first, second} {
		assert.NoError(t, r.Reaches(nil, nil))
		assert.True(t, w.answers(r))
	}
	version := w.configuration().ResourceVersion
	require.NoError(t, errors.Join(first.check(w.ctx).err, second.check(w.ctx).err))
	assert.Equal(t, version, w.configuration().ResourceVersion, "they do not keep rewriting the bundle")
	assert.Equal(t, serviceHost, hostsOf(w.configuration())[0], "the patch keeps the rest of the configuration")
}

func TestAReplicaThatWritesSecondKeepsTheFirst(t *testing.T) {
	w := newWorld(t)
	first, second := w.start(), w.start()
	w.configure(func(each *admissionregistrationv1.MutatingWebhook) { each.ClientConfig.CABundle = nil })
	raced := false
	w.Intercept(func(request fake.Request) error {
		if request.Verb == "patch" && !raced {
			raced = true
			assert.NoError(t, second.check(w.ctx).err)
		}
		return nil
	})
	require.NoError(t, first.check(w.ctx).err)
	assert.True(t, w.answers(first))
	assert.True(t, w.answers(second))
}

func TestCertificatesRotateWithNoGap(t *testing.T) {
	w := newWorld(t)
	w.start()
	r, serials := w.start(), map[string]bool{}
	for range 4 * 24 {
		// An API server may still hold the bundle from before the check.
		earlier := w.configuration().Webhooks[0].ClientConfig
		w.Clock().Step(time.Hour)
		require.NoError(t, r.check(w.ctx).err)
		_, err := w.callTrusting(earlier, r, "pods", []byte("{}"))
		require.NoError(t, err)
		serials[r.serving.Load().Leaf.SerialNumber.String()] = true
	}
	assert.Len(t, serials, 4)
	assert.LessOrEqual(t, w.trusted(), 3, "expired ones go, also those of a replica that is no more")
}

func TestAChangedConfigurationIsFollowed(t *testing.T) {
	for name, change := range map[string]func(*admissionregistrationv1.MutatingWebhook){
		"no bundle":       func(each *admissionregistrationv1.MutatingWebhook) { each.ClientConfig.CABundle = nil },
		"a placeholder":   func(each *admissionregistrationv1.MutatingWebhook) { each.ClientConfig.CABundle = []byte("\n") },
		"another Service": func(each *admissionregistrationv1.MutatingWebhook) { each.ClientConfig.Service.Name = "renamed" },
	} {
		w := newWorld(t)
		r := w.start()
		w.configure(change)
		require.False(t, w.answers(r), name)
		assert.NoError(t, r.check(w.ctx).err, name)
		assert.True(t, w.answers(r), name)
	}
}

func TestRestartsDoNotGrowTheBundleWithoutEnd(t *testing.T) {
	w := newWorld(t)
	steady := w.start()
	for range maxTrusted + 3 {
		w.start()
	}
	require.NoError(t, steady.check(w.ctx).err)
	assert.Equal(t, maxTrusted, w.trusted())
	assert.True(t, w.answers(steady))
}

func TestAWebhookThatCannotWorkSaysWhy(t *testing.T) {
	w := newWorld(t)
	r := w.start()
	for verb, want := range map[string]string{"get": "read its configuration: forbidden", "patch": "add its certificate to its configuration: forbidden"} {
		w.configure(func(each *admissionregistrationv1.MutatingWebhook) { each.ClientConfig.CABundle = nil })
		allow := w.Intercept(func(request fake.Request) error {
			if request.Verb == verb {
				return errors.New("forbidden")
			}
			return nil
		})
		assert.EqualError(t, r.check(w.ctx).err, want)
		allow()
	}

	elsewhere := httptest.NewTLSServer(http.NotFoundHandler())
	defer elsewhere.Close()
	w.behindService = &replica{address: elsewhere.Listener.Addr().String()}
	assert.ErrorContains(t, r.check(w.ctx).err, "the API server got no answer")
}

func TestSelectorsLimitWhatIsCountedOn(t *testing.T) {
	w := newWorld(t)
	w.configure(func(each *admissionregistrationv1.MutatingWebhook) {
		each.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "shop"}}
		each.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	})
	r, shop, web := w.start(), labels.Set{"team": "shop"}, labels.Set{"app": "web"}
	assert.NoError(t, r.Reaches(shop, web))
	assert.ErrorIs(t, r.Reaches(nil, web), newpods.ErrExcluded)
	assert.ErrorIs(t, r.Reaches(shop, nil), newpods.ErrExcluded)
}

func TestBadReviewsGetAClearError(t *testing.T) {
	w := newWorld(t)
	r := w.start()
	for name, body := range map[string]io.Reader{
		"empty": strings.NewReader(""), "no request": strings.NewReader("{}"), "not JSON": strings.NewReader("pod"),
		"too large": strings.NewReader(`{"request": {"name": "` + strings.Repeat("x", maxReview) + `"}}`),
	} {
		reply := httptest.NewRecorder()
		r.review(reply, httptest.NewRequest(http.MethodPost, "/", body))
		assert.Equal(t, http.StatusBadRequest, reply.Code, name)
	}
	const odd = `{"spec": {"containers": 7}}`
	admitted, err := w.call(r, "pods", []byte(odd))
	require.NoError(t, err)
	assert.JSONEq(t, odd, string(admitted), "a pod that cannot be read is admitted as it is")
}
