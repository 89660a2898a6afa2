// Package unittest shows a test against the fake LKE with a scripted fault.
// It uses only public packages, so it can be copied into another module.
//
// See docs/testing.md.
package unittest
