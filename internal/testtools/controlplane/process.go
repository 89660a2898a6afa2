package controlplane

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	exitTimeout = time.Minute
	// A failed test shows this much of the end of each log.
	ownLogLines, serverLogLines = 200, 8
)

// Process is a program that a test started. It is killed when the test ends, even by a panic or a timeout.
type Process struct {
	name   string
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error
}

// Run builds a main package of this module, such as "./examples/autoscaler", and starts it.
// It inherits no LINODE_ variable, and env adds "NAME=value" pairs. Its log is shown if the test fails.
func Run(t testing.TB, pkg string, env []string, args ...string) *Process {
	t.Helper()
	return start(t, Build(t, pkg), env, ownLogLines, args...)
}

// built holds the paths that this test binary has already built.
var built sync.Map

// Build compiles a main package of this module into bin/, and returns the program's path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(Root(t), "bin", filepath.Base(pkg))
	if _, done := built.Load(path); !done {
		cmd := exec.CommandContext(t.Context(), "go", "build", "-o", path, pkg)
		cmd.Dir = Root(t)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "go build %s:\n%s", pkg, output)
		built.Store(path, true)
	}
	return path
}

// Root returns the module's directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	require.FailNow(t, "the test does not run inside the module")
	return ""
}

// program finds a program on PATH or, as Kubernetes is often installed, beside kubectl.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if path, err = exec.LookPath("kubectl"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			path, err = exec.LookPath(filepath.Join(filepath.Dir(path), name))
		}
	}
	if err != nil {
		require.FailNow(t, name+" is not installed: run these tests with .ci/control-plane")
	}
	return path
}

func start(t testing.TB, path string, env []string, shownLines int, args ...string) *Process {
	t.Helper()
	p := &Process{name: filepath.Base(path), cmd: exec.Command(path, args...), exited: make(chan struct{})}
	p.log = filepath.Join(t.TempDir(), p.name+".log")
	log, err := os.Create(p.log)
	require.NoError(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = append(cleanEnvironment(), env...)
	dieWithParent(p.cmd)
	require.NoError(t, p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := strings.Split(strings.TrimSpace(p.Logs()), "\n")
			t.Logf("the end of %s's log:\n%s", p.name, strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
		}
	})
	return p
}

// cleanEnvironment keeps a developer's own account and cluster away from the programs under test.
func cleanEnvironment() (env []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "LINODE_") && !strings.HasPrefix(variable, "KUBE") && !strings.HasPrefix(variable, "ETCD_") {
			env = append(env, variable)
		}
	}
	return env
}

// Logs returns all that the process has written so far.
func (p *Process) Logs() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Wait returns nil if the process exits with status 0 within a minute.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.err
	case <-time.After(exitTimeout):
		return fmt.Errorf("%s is still running after %v", p.name, exitTimeout)
	}
}

// Stop sends SIGTERM, and waits as Wait does.
func (p *Process) Stop() error { return errors.Join(p.Signal(syscall.SIGTERM), p.Wait()) }

// Kill ends the process with no warning, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already exited
	<-p.exited
}

// handedOut holds the addresses that FreeAddress has returned.
var handedOut sync.Map

// FreeAddress returns a loopback host:port that nothing listens on, and never the same one twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		address := listener.Addr().String()
		require.NoError(t, listener.Close())
		if _, used := handedOut.LoadOrStore(address, true); !used {
			return address
		}
	}
}
