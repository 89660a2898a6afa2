package controlplane

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Shell is where a user follows the manual: a directory that has the module's examples, with the
// administrator's kubectl and helm.
type Shell struct {
	Dir string
	// Env holds further "NAME=value" pairs.
	Env []string

	cp *ControlPlane
}

// NewShell returns a shell in a new directory.
func (cp *ControlPlane) NewShell(t testing.TB) *Shell {
	t.Helper()
	program(t, "helm")
	s := &Shell{Dir: t.TempDir(), cp: cp}
	require.NoError(t, os.Symlink(filepath.Join(Root(t), "examples"), filepath.Join(s.Dir, "examples")))
	return s
}

// Write saves a file in the shell's directory.
func (s *Shell) Write(t testing.TB, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
}

// Run runs commands, all of which must succeed, and returns their output.
func (s *Shell) Run(t testing.TB, commands string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", commands)
	cmd.Dir, cmd.Stderr = s.Dir, &stderr
	cmd.Env = append(toolEnvironment(s.cp.dir, s.cp.Kubeconfig), s.Env...)
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", commands, output, &stderr)
	return string(output)
}

var codeBlock = regexp.MustCompile("(?s)```(?:sh|yaml)\n(.*?)```")

// Documented returns the one sh or yaml block that contains text on a page, such as "docs/leaving.md".
func Documented(t testing.TB, page, text string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(t), page))
	require.NoError(t, err)
	var found []string
	for _, block := range codeBlock.FindAllStringSubmatch(string(content), -1) {
		if strings.Contains(block[1], text) {
			found = append(found, block[1])
		}
	}
	require.Len(t, found, 1, "the blocks of %s that contain %q", page, text)
	return found[0]
}
