package webhook

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
)

const (
	// A certificate is replaced halfway through its lifetime. That is short, so that those of past replicas soon go.
	lifetime = 48 * time.Hour
	// clockSkew is how far the API server's clock may be behind ours.
	clockSkew = time.Hour
	// trustDelay is how long every API server is given to learn of a certificate that replaces a working one.
	trustDelay = time.Minute
	// maxTrusted bounds the bundle while replicas keep restarting. One that still runs puts its certificate back.
	maxTrusted = 32
)

// newCertificate returns a self-signed one. Its key never leaves the process, so no Secret is needed.
func newCertificate(hosts []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "trimtab-webhook-" + rand.Text()},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}, err
}

// hostsOf returns the names by which the API server calls the webhook.
func hostsOf(configuration *admissionregistrationv1.MutatingWebhookConfiguration) (hosts []string) {
	for _, each := range configuration.Webhooks {
		if service := each.ClientConfig.Service; service != nil {
			hosts = append(hosts, service.Name+"."+service.Namespace+".svc")
		} else if each.ClientConfig.URL != nil {
			// The API server has checked it.
			if parsed, err := url.Parse(*each.ClientConfig.URL); err == nil {
				hosts = append(hosts, parsed.Hostname())
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// validFor reports whether a certificate has all the names, and lasts beyond a time.
func validFor(certificate *tls.Certificate, hosts []string, until time.Time) bool {
	lacks := func(host string) bool { return certificate.Leaf.VerifyHostname(host) != nil }
	return until.Before(certificate.Leaf.NotAfter) && !slices.ContainsFunc(hosts, lacks)
}

// withTrusted returns a caBundle that has our certificates beside those of the other replicas, and
// whether that differs from the given one. The latest to be added come last, and the first go first.
func withTrusted(bundle []byte, ours []*tls.Certificate, now time.Time) (_ []byte, changed bool) {
	// A bundle that cannot be read holds nothing that the API server trusts.
	trusted, _ := cert.ParseCertsPEM(bundle)
	trusted = slices.DeleteFunc(trusted, func(each *x509.Certificate) bool { return now.After(each.NotAfter) })
	for _, each := range ours {
		if !slices.ContainsFunc(trusted, each.Leaf.Equal) {
			trusted = append(trusted, each.Leaf)
		}
	}
	// Writing to a buffer cannot fail.
	encoded, _ := cert.EncodeCertificates(trusted[max(len(trusted)-maxTrusted, 0):]...)
	return encoded, !bytes.Equal(encoded, bundle)
}
