package controlplane

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// auditPolicy records each request of a service account once.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  userGroups: [system:serviceaccounts]
`

// Request is one that a service account made.
type Request struct {
	// Resource includes any subresource, as in "pods/eviction".
	Verb, Resource, Namespace, Name string
	Status                          int
	Time                            time.Time
	// Denied is true if RBAC refused it.
	Denied bool
}

type auditEvent struct {
	AuditID                  string
	Verb                     string
	User                     struct{ Username string }
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
	RequestReceivedTimestamp time.Time
	Annotations              map[string]string
}

// Requests returns, in order, the requests made so far with a kubeconfig that Deploy returned.
func (cp *ControlPlane) Requests(t testing.TB, kubeconfig string) []Request {
	t.Helper()
	user, ok := cp.users.Load(kubeconfig)
	require.True(t, ok, "%s did not come from Deploy", kubeconfig)
	log, err := os.ReadFile(cp.path("audit.log"))
	require.NoError(t, err)

	var requests []Request
	seen := map[string]bool{} // a watch is logged as it starts and as it ends
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var e auditEvent
		require.NoError(t, json.Unmarshal(line, &e))
		if e.User.Username != user || seen[e.AuditID] {
			continue
		}
		seen[e.AuditID] = true
		requests = append(requests, Request{
			Verb: e.Verb, Resource: path.Join(e.ObjectRef.Resource, e.ObjectRef.Subresource),
			Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
			Status: e.ResponseStatus.Code, Time: e.RequestReceivedTimestamp,
			Denied: e.Annotations["authorization.k8s.io/decision"] == "forbid",
		})
	}
	return requests
}
