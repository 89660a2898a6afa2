// Package fakelke is Linode's API for Kubernetes clusters, in memory. Use it to test code that
// calls Linode, whether through linodego, plain HTTP, or Trimtab's pool and lke packages.
//
// It does not import client-go, so such a test compiles quickly. Package fake joins it to
// an in-memory Kubernetes cluster, and has the same types under names such as fake.LKE.
package fakelke
