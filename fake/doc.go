// Package fake holds stand-ins for all that Trimtab talks to, so that a test needs no
// account, cluster, network or sleep.
//
// [LKE] is Linode's API, [Cluster] is Kubernetes, and [KPISource] is Prometheus. They share
// a [Clock] that moves only when the test moves it. [Kubelet] joins an LKE to a real
// control plane. Package mocks has gomock mocks of the library's interfaces.
package fake
