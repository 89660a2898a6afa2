package daemon

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
)

const module = "github.com/trimtab-go/trimtab"

// AddVersionFlag defines --version, unless the program has a flag of that name. Once the flags
// are parsed, the returned function prints the version if it was asked for, and reports whether it was.
func AddVersionFlag(flags *flag.FlagSet) (answer func(io.Writer) bool) {
	var asked bool
	if flags.Lookup("version") == nil {
		flags.BoolVar(&asked, "version", false, "print the version and exit")
	}
	return func(out io.Writer) bool {
		if asked {
			fmt.Fprintln(out, flags.Name(), Version())
		}
		return asked
	}
}

// Version describes this build in one line, from what the go command recorded in it.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{GoVersion: runtime.Version()}
	}
	return describeBuild(info)
}

func describeBuild(info *debug.BuildInfo) string {
	var details []string
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			details = append(details, "Trimtab "+moduleVersion(dependency))
		}
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			details = append(details, "commit "+setting.Value)
		}
	}
	details = append(details, info.GoVersion, runtime.GOOS+"/"+runtime.GOARCH)
	return fmt.Sprintf("%s (%s)", moduleVersion(&info.Main), strings.Join(details, ", "))
}

// moduleVersion is "devel" where the go command recorded none, as under go run.
func moduleVersion(m *debug.Module) string {
	return cmp.Or(strings.Trim(cmp.Or(m.Replace, m).Version, "()"), "devel")
}
