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
		for _, promise := range Promises(pkg, module) {
			lines = append(lines, name+": "+promise)
		}
	}
	return lines
}

// imported is an importer that has one package.
type imported struct{ pkg *types.Package }

func (i imported) Import(string) (*types.Package, error) { return i.pkg, nil }

func compile(t *testing.T, path, source string, dependency *types.Package) *types.Package {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "source.go", source, 0)
	require.NoError(t, err)
	pkg, err := (&types.Config{Importer: imported{dependency}}).Check(path, files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return pkg
}

func TestAMovedTypeKeepsItsLines(t *testing.T) {
	const (
		declared = "type Op string; type T struct{ Ops []Op }; func (*T) Do(Op) map[Op]*T { return nil }"
		aliased  = `package p; import "q"; type OldOp = q.Op; type OldT = q.T; const C = q.Op("c")`
	)
	old := strings.NewReplacer("Ops", "Ops", "Op", "OldOp", "T", "OldT").Replace(declared)
	before := Promises(compile(t, "m/p", "package p; "+old+`; const C = OldOp("c")`, nil), "m/")
	after := func(path, source string) []string {
		return Promises(compile(t, "m/p", aliased, compile(t, path, "package q; "+source, nil)), "m/")
	}
	assert.Equal(t, before, after("m/q", declared))
	assert.Equal(t, []string{"method (*OldT) Do(OldOp) map[OldOp]*OldT"},
		missing(before, after("m/q", strings.Replace(declared, "Do(Op)", "Do(string)", 1))), "a break behind an alias is still one")
	assert.NotContains(t, strings.Join(after("other/q", declared), "\n"), "method", "another module's methods are its own promise")
}

func TestWhatCountsAsABreak(t *testing.T) {
	promises := func(source string) []string { return Promises(compile(t, "m/p", "package p; "+source, nil), "m/") }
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
