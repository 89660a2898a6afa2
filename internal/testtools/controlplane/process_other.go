//go:build !linux

package controlplane

import "os/exec"

// dieWithParent needs Linux. Elsewhere only a test's cleanup ends its processes.
func dieWithParent(*exec.Cmd) {}
