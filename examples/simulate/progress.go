package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// progress keeps one line up to date with how far each run has got.
type progress struct {
	mu      sync.Mutex
	out     io.Writer
	names   []string
	percent map[string]int
	width   int
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newProgress(out io.Writer) *progress { return &progress{out: out, percent: map[string]int{}} }

func (p *progress) update(run string, percent int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shown, known := p.percent[run]
	if known && shown == percent {
		return
	}
	if !known {
		p.names = append(p.names, run)
	}
	p.percent[run] = percent
	var line strings.Builder
	for _, name := range p.names {
		fmt.Fprintf(&line, "%s %3d%%   ", name, p.percent[name])
	}
	p.width = line.Len()
	fmt.Fprint(p.out, "\r", line.String())
}

func (p *progress) erase() { fmt.Fprint(p.out, "\r", strings.Repeat(" ", p.width), "\r") }
