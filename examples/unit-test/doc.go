// Package unittest shows tests on the fakes: a scripted fault at Linode, Jobs and quotas,
// another cloud, and another source of KPIs. It uses only public packages, so it can be
// copied into another module.
//
// See docs/testing.md.
package unittest
