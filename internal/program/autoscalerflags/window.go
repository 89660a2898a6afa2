package autoscalerflags

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.
	"unicode"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

const windowExample = `"0 22 * * mon-fri 4h Europe/Berlin"`

// addWindow takes a schedule, a duration and perhaps a zone, apart by spaces or semicolons.
func (f *Flags) addWindow(value string) error {
	// Quotes are left over when a shell's command line is copied into a manifest.
	fields := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;"'`, r) })
	at := slices.IndexFunc(fields, func(field string) bool {
		_, err := time.ParseDuration(field)
		return err == nil && field != "0"
	})
	if at < 1 || len(fields) > at+2 {
		return errors.New("give a cron schedule, a duration such as 90m or 48h, and optionally a time zone, as in " + windowExample)
	}
	duration, _ := time.ParseDuration(fields[at])
	window := autoscaler.Window{Schedule: strings.Join(fields[:at], " "), Duration: duration, TimeZone: strings.Join(fields[at+1:], "")}
	if err := window.Validate(); err != nil {
		return fmt.Errorf("%w (an example is %s)", err, windowExample)
	}
	f.options.Disruption.Windows = append(f.options.Disruption.Windows, window)
	return nil
}
