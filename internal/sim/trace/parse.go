package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// cell is one value and the line that it stands on.
type cell struct {
	line int
	text string
}

// errorf names the line, and quotes no more of the value than helps to find it.
func (c cell) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %.40q %s", c.line, c.text, fmt.Sprintf(format, args...))
}

// parse reads decoded text whose lines end in "\n".
func parse(text, column string) (Trace, error) {
	read := readTable
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		read = readQueryRange
	}
	table, err := read(text, column)
	if err != nil {
		return Trace{}, err
	}
	if len(table.rates) < 2 {
		return Trace{}, errors.New("a trace needs at least two rows of seconds and rps")
	}
	t := Trace{timeName: cmp.Or(table.timeName, "column 1"), rateName: cmp.Or(table.rateName, "column 2")}
	if t.seconds, err = readTimes(table); err != nil {
		return Trace{}, err
	}
	if t.rates, err = readNumbers(table.rates, table.separator, func([]float64) bool { return true }); err != nil {
		return Trace{}, err
	}
	if i := slices.IndexFunc(t.rates, func(rate float64) bool { return rate < 0 }); i >= 0 {
		return Trace{}, table.rates[i].errorf("is a negative rate")
	}
	if err := t.order(table.times); err != nil {
		return Trace{}, err
	}
	if !table.surelyRate && looksLikeCounter(t.rates) {
		return Trace{}, fmt.Errorf("the values of %.40q only rise, so they look like a counter; export their rate or, if they are one, %s", t.rateName, howToChoose)
	}
	if end := t.end(); end < MinLength.Seconds() || end > MaxLength.Seconds() {
		return Trace{}, fmt.Errorf("lines %d to %d span %.4g seconds, but a trace must last from %v minutes to %v days; are the times in seconds?",
			table.times[0].line, table.times[len(table.times)-1].line, end, MinLength.Minutes(), MaxLength.Hours()/24)
	}
	return t, nil
}

// looksLikeCounter is true for ten or more values that mostly rise, and that fall only as a counter
// does when its process restarts: seldom, and by more than half.
func looksLikeCounter(values []float64) bool {
	rises, resets := 0, 0
	for i, value := range values[1:] {
		switch before := values[i]; {
		case value > before:
			rises++
		case value < before/2:
			resets++
		case value < before:
			return false
		}
	}
	return len(values) >= 10 && 2*rises > len(values) && 20*resets < rises
}

// order puts the oldest row first, at time 0. Rows may come newest first, but not mixed.
func (t Trace) order(times []cell) error {
	last := len(t.seconds) - 1
	newestFirst := t.seconds[1] < t.seconds[0] && t.seconds[last] < t.seconds[0]
	for i := 1; i <= last; i++ {
		if t.seconds[i] == t.seconds[i-1] {
			return times[i].errorf("repeats the time of line %d", times[i-1].line)
		}
		if (t.seconds[i] < t.seconds[i-1]) != newestFirst {
			return times[i].errorf("is out of order after line %d; sort the rows, and give local times their UTC offset", times[i-1].line)
		}
	}
	if newestFirst {
		slices.Reverse(t.seconds)
		slices.Reverse(t.rates)
	}
	start := t.seconds[0]
	for i := range t.seconds {
		t.seconds[i] -= start
		// Times that differ only beyond a float's precision would divide by zero.
		if i > 0 && t.seconds[i] <= t.seconds[i-1] {
			return times[i].errorf("cannot be told from the time beside it")
		}
	}
	return nil
}
