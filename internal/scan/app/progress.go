package app

import (
	"fmt"
	"io"
)

// progress gives each stage one line, which grows by quarters, so that it reads the same on a terminal and in a log.
type progress struct {
	out      io.Writer
	quarters int
}

func newProgress(out io.Writer) *progress { return &progress{out: out} }

func (p *progress) show(stage string, done, of int) {
	quarters := 4 * done / of
	switch {
	case done == 0:
		fmt.Fprintf(p.out, "%s:", stage)
	case done == of:
		fmt.Fprintln(p.out, " done")
	case quarters > p.quarters:
		fmt.Fprintf(p.out, " %d%%", 25*quarters)
	}
	p.quarters = quarters
}
