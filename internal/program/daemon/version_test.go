package daemon

import (
	"context"
	"errors"
	"flag"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionNamesTheBuild(t *testing.T) {
	for want, info := range map[string]debug.BuildInfo{
		"devel (": {Main: debug.Module{Path: module, Version: "(devel)"}},
		"v1.2.0+dirty (commit 0123abc, ": {
			Main: debug.Module{Path: module, Version: "v1.2.0+dirty"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123abc"}},
		},
		"v3.0.0 (Trimtab v1.2.0, ": {
			Main: debug.Module{Path: "example.com/own", Version: "v3.0.0"}, Deps: []*debug.Module{{Path: "other"}, {Path: module, Version: "v1.2.0"}},
		},
		"devel (Trimtab devel, ": {Deps: []*debug.Module{{Path: module, Version: "v1.2.0", Replace: &debug.Module{Path: "../fork"}}}},
	} {
		info.GoVersion = "go1.26.1"
		assert.Equal(t, want+"go1.26.1, "+runtime.GOOS+"/"+runtime.GOARCH+")", describeBuild(&info))
	}
}

func TestVersionIsAnsweredInPlaceOfRunning(t *testing.T) {
	fail := func(context.Context) error { return errors.New("it ran") }
	var stdout, stderr strings.Builder
	assert.Zero(t, Execute(t.Context(), "test", []string{"--version"}, &stdout, &stderr, func(*flag.FlagSet) Run { return fail }))
	assert.Equal(t, "test "+Version()+"\n", stdout.String())

	var own string
	Execute(t.Context(), "test", []string{"--version=2"}, &stdout, &stderr, func(flags *flag.FlagSet) Run {
		flags.StringVar(&own, "version", "", "")
		return fail
	})
	assert.Equal(t, "2", own, "a program keeps a flag of its own by that name")
	assert.Equal(t, "test: it ran\n", stderr.String())
}
