package fakelke

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"k8s.io/utils/ptr"
)

// server is the address of a cluster's API server. Its domain is reserved, so it never resolves.
func (c *cluster) server(port int) string {
	return fmt.Sprintf("https://lke%d.lke.invalid:%d", c.id, port)
}

const kubeconfigFormat = `apiVersion: v1
kind: Config
clusters:
- name: lke%[1]d
  cluster:
    server: %[2]s
users:
- name: lke%[1]d-admin
  user:
    token: fake-kubernetes-token-%[1]d-%[3]d
contexts:
- name: lke%[1]d-ctx
  context:
    cluster: lke%[1]d
    user: lke%[1]d-admin
    namespace: default
current-context: lke%[1]d-ctx
`

func (l *LKE) getKubeconfig(req apiRequest) response {
	c := req.cluster
	if req.now.Before(c.reachable) {
		return failure(http.StatusServiceUnavailable, "Cluster kubeconfig is not yet available. Please try again later.", "")
	}
	return success(struct {
		Kubeconfig []byte `json:"kubeconfig"` // Bytes are written as base64, as Linode has it.
	}{fmt.Appendf(nil, kubeconfigFormat, c.id, c.server(443), c.revocations)})
}

// deleteKubeconfig revokes the token. The next kubeconfig has a new one.
func (l *LKE) deleteKubeconfig(req apiRequest) response {
	req.cluster.revocations++
	return success(struct{}{})
}

func (l *LKE) listAPIEndpoints(req apiRequest) response {
	type endpointJSON struct {
		Endpoint string `json:"endpoint"`
	}
	c := req.cluster
	if req.now.Before(c.reachable) {
		return failure(http.StatusServiceUnavailable, "Cluster API Endpoints are not yet available. Please try again later.", "")
	}
	return list(req, l.opts.PageSize, []endpointJSON{{c.server(443)}, {c.server(6443)}})
}

// aclJSON says which addresses may reach a control plane.
type aclJSON struct {
	Enabled    bool          `json:"enabled"`
	RevisionID string        `json:"revision-id,omitempty"`
	Addresses  addressesJSON `json:"addresses"`
}

type aclChangeJSON struct {
	Enabled    *bool         `json:"enabled"`
	RevisionID string        `json:"revision-id"`
	Addresses  addressesJSON `json:"addresses"`
}

type addressesJSON struct {
	IPv4 []string `json:"ipv4"`
	IPv6 []string `json:"ipv6"`
}

// parsePrefix reads a range, or a single address as a range of one. The result is invalid if the text is neither.
func parsePrefix(text string) netip.Prefix {
	if strings.Contains(text, "/") {
		prefix, _ := netip.ParsePrefix(text)
		return prefix
	}
	address, _ := netip.ParseAddr(text)
	return netip.PrefixFrom(address, address.BitLen())
}

func (a *aclChangeJSON) check() *response {
	if a == nil {
		return nil
	}
	for _, text := range a.Addresses.IPv4 {
		if !parsePrefix(text).Addr().Is4() {
			return invalid("acl.addresses.ipv4", "%q is not an IPv4 address or range", text)
		}
	}
	for _, text := range a.Addresses.IPv6 {
		if !parsePrefix(text).Addr().Is6() {
			return invalid("acl.addresses.ipv6", "%q is not an IPv6 address or range", text)
		}
	}
	return nil
}

func (l *LKE) setACL(c *cluster, change *aclChangeJSON) {
	c.acl = aclJSON{Enabled: ptr.Deref(change.Enabled, true), RevisionID: change.RevisionID, Addresses: change.Addresses}
	if c.acl.RevisionID == "" {
		c.acl.RevisionID = fmt.Sprintf("%016x%016x", l.random.Uint64(), l.random.Uint64())
	}
}

func (l *LKE) getACL(req apiRequest) response {
	asRange := func(text string) string { return parsePrefix(text).String() }
	acl := req.cluster.acl
	acl.Addresses = addressesJSON{mapAll(acl.Addresses.IPv4, asRange), mapAll(acl.Addresses.IPv6, asRange)}
	return success(struct {
		ACL aclJSON `json:"acl"`
	}{acl})
}

func (l *LKE) updateACL(req apiRequest) response {
	body, refusal := decode[struct {
		ACL aclChangeJSON `json:"acl"`
	}](req)
	if refusal == nil {
		refusal = body.ACL.check()
	}
	if refusal != nil {
		return *refusal
	}
	l.setACL(req.cluster, &body.ACL)
	return l.getACL(req)
}

func (l *LKE) deleteACL(req apiRequest) response {
	req.cluster.acl = aclJSON{}
	return success(struct{}{})
}
