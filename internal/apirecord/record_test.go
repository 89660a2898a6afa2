package apirecord

import (
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/trimtab-go/trimtab/"
	record = "testdata/api.txt"
)

var update = flag.Bool("update", false, "add new names to "+record)

func missing(from, in []string) []string {
	return slices.DeleteFunc(slices.Clone(from), func(line string) bool { return slices.Contains(in, line) })
}

func TestAPIKeepsItsPromises(t *testing.T) {
	stored, err := os.ReadFile(record)
	require.NoError(t, err)
	recorded := strings.FieldsFunc(string(stored), func(r rune) bool { return r == '\n' || r == '\r' })
	present := moduleAPI(t)
	require.NotEmpty(t, present)

	require.Empty(t, missing(recorded, present), "programs that use these would break")
	if *update {
		require.NoError(t, os.WriteFile(record, []byte(strings.Join(present, "\n")+"\n"), 0o644))
		return
	}
	assert.Empty(t, missing(present, recorded), "to promise these for good: go test ./internal/apirecord -update")
}

// moduleAPI reads the compiler's export data of every package that another module can import.
func moduleAPI(t *testing.T) (lines []string) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f",
		`{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`,
		module+"actuator/...", module+"fake/...", module+"intent/...", module+"kpi/...",
		module+"nodegroup/...", module+"planner/...", module+"pool/...").Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range slices.Sorted(maps.Keys(files)) {
		// The mocks follow from the interfaces.
		name, ours := strings.CutPrefix(path, module)
		if !ours || slices.Contains(strings.Split(name, "/"), "internal") || name == "fake/mocks" {
			continue
		}
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		for _, promise := range Promises(pkg) {
			lines = append(lines, name+": "+promise)
		}
	}
	return lines
}

func TestWhatCountsAsABreak(t *testing.T) {
	promises := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
		require.NoError(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return Promises(pkg)
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"type T struct{ A int }", "type T struct{ A, B, c int }; func (T) M() {}", false},
		{"func F(int) {}", "func F(int64) {}", true},
		{"var V int", "", true},
		{"const C = 1", "const C = 2", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
	} {
		assert.Equal(t, c.breaks, len(missing(promises(c.before), promises(c.after))) > 0, "%s → %s", c.before, c.after)
	}
}
