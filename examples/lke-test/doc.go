// Package lketest shows tests of code that calls Linode's API, against the fake LKE alone.
// They compile no client-go, and can be copied into another module.
//
// See docs/fake-lke.md.
package lketest
