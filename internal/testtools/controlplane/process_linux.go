package controlplane

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the ends of a test binary that skip its cleanups.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
