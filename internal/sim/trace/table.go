package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const (
	maxTitleLines = 100
	maxLineBytes  = 64 << 10
	separators    = "\t;,| "
)

// table is the two columns that matter, as text.
type table struct {
	layout
	times, rates []cell
}

// layout says where a file keeps them.
type layout struct {
	separator  rune
	columns    int
	time, rate int
	// date is the column that holds the day when time holds only the time of day, or else -1.
	date int
	// unit is the seconds in one unit of the time column, or 0 if its name does not say.
	unit float64
}

func readTable(text string) (table, error) {
	line := 0
	for each := range strings.Lines(text) {
		if line++; len(each) > maxLineBytes {
			return table{}, fmt.Errorf("line %d: longer than the limit of %d bytes", line, maxLineBytes)
		}
	}
	found, body, skipped, err := findLayout(text)
	if err != nil {
		return table{}, err
	}
	t := table{layout: found}
	reader := newReader(body, found.separator)
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return t, nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return table{}, fmt.Errorf("line %d: %w", skipped+syntax.StartLine, syntax.Err)
		}
		line, _ := reader.FieldPos(0)
		if err := t.add(tidy(fields), skipped+line); err != nil {
			return table{}, fmt.Errorf("line %d: %w", skipped+line, err)
		}
	}
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.ReuseRecord = separator, '#', -1, true
	// Trimming would swallow an empty cell between two tabs.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// tidy trims each field and drops the empty ones at the end.
func tidy(fields []string) []string {
	for i, field := range fields {
		fields[i] = strings.TrimFunc(field, func(r rune) bool { return unicode.IsSpace(r) || r == '\'' || unicode.Is(unicode.Cf, r) })
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func (t *table) add(fields []string, line int) error {
	switch {
	case len(fields) == 0:
		return nil
	case len(t.rates) == MaxRows:
		return fmt.Errorf("more than the limit of %d rows", MaxRows)
	case len(fields) > t.columns:
		return fmt.Errorf("%d values for %d columns; a value that holds %q needs quotes", len(fields), t.columns, t.separator)
	case t.time >= len(fields) || t.date >= len(fields) || fields[t.time] == "":
		return errors.New("the time is missing")
	case t.rate >= len(fields) || fields[t.rate] == "":
		return errors.New("the rate is missing; give it, or delete the row to have it interpolated")
	}
	when := fields[t.time]
	if t.date >= 0 {
		when = fields[t.date] + " " + when
	}
	if err := checkText(when, fields[t.rate]); err != nil {
		return err
	}
	t.times, t.rates = append(t.times, cell{line, when}), append(t.rates, cell{line, fields[t.rate]})
	return nil
}

// checkText refuses the first of the values that could not be decoded.
func checkText(values ...string) error {
	for _, value := range values {
		if err := textfile.Check(value); err != nil {
			return fmt.Errorf("%.40q %w", value, err)
		}
	}
	return nil
}

// findLayout skips the title, if there is one, and returns the text of the rows and the number of lines above them.
func findLayout(text string) (found layout, body string, skipped int, err error) {
	for body = text; body != "" && skipped < maxTitleLines; skipped++ {
		line, rest, _ := strings.Cut(body, "\n")
		for _, separator := range separators {
			fields, _ := newReader(line, separator).Read()
			fields = tidy(fields)
			if len(fields) < 2 {
				continue
			}
			if found, isHeader, err := readHeader(fields); isHeader && (separator != ' ' || len(fields) == 2) {
				found.separator = separator
				if err != nil {
					err = fmt.Errorf("line %d: %w", skipped+1, err)
				}
				return found, rest, skipped + 1, err
			}
			if looksLikeData(fields) && !headerFollows(rest) {
				return layout{separator: separator, columns: 2, rate: 1, date: -1}, body, skipped, checkHeadless(text[:len(text)-len(body)], fields, skipped+1)
			}
		}
		body = rest
	}
	return layout{}, "", 0, errors.New(`line 1: found no header such as "seconds,rps", and no row of a time and a rate`)
}

// headerFollows tells a title that starts with a date from the first row of a file that has no header.
func headerFollows(text string) bool {
	lines := strings.SplitN(text, "\n", maxTitleLines)
	for _, line := range lines[:len(lines)-1] {
		if _, isHeader, _ := readHeader(strings.FieldsFunc(line, func(r rune) bool { return r != ' ' && strings.ContainsRune(separators, r) })); isHeader {
			return true
		}
	}
	return false
}

func looksLikeData(fields []string) bool {
	numeric := 0
	for _, field := range fields {
		if field != "" && (unicode.IsDigit(rune(field[0])) || field[0] == '-') {
			numeric++
		}
	}
	return numeric >= 2
}

// checkHeadless allows rows with no header only where nothing can be mistaken: a
// line above them might be a header in other words, or a damaged first row.
func checkHeadless(above string, fields []string, line int) error {
	for each := range strings.Lines(above) {
		if each = strings.Trim(each, separators+"\n"); each != "" && each[0] != '#' {
			return fmt.Errorf(`line %d: the rows start here, but no line above names their columns; call them "seconds" and "rps"`, line)
		}
	}
	if len(fields) > 2 {
		return fmt.Errorf(`line %d: %d columns and no header; add one that names "seconds" and "rps"`, line, len(fields))
	}
	return nil
}

// readHeader finds the columns by name. A line is the header if it names both.
func readHeader(fields []string) (found layout, isHeader bool, err error) {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = strings.Join(strings.FieldsFunc(strings.ToLower(field), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	}
	timeColumn, timeErr := pick(names, "time", "seconds", func(name string) bool { _, ok := timeUnit(name); return ok })
	rateColumn, rateErr := pick(names, "rate", "rps", isRate)
	if timeColumn < 0 || rateColumn < 0 {
		return layout{}, false, nil
	}
	found = layout{columns: len(fields), time: timeColumn, rate: rateColumn, date: -1}
	if date, clock := slices.Index(names, "date"), slices.Index(names, "time"); timeErr != nil && date >= 0 && clock >= 0 {
		found.date, found.time, timeErr = date, clock, nil
	}
	found.unit, _ = timeUnit(names[found.time])
	// Names are compared by their letters, so "Time (µs)" in another encoding would pass for "Time (s)".
	return found, true, errors.Join(checkText(fields[found.time], fields[found.rate]), timeErr, rateErr)
}

// pick returns the column with the standard name or else with a name that matches, or -1.
func pick(names []string, what, standard string, matches func(string) bool) (int, error) {
	if slices.Contains(names, standard) {
		matches = func(name string) bool { return name == standard }
	}
	first := slices.IndexFunc(names, matches)
	if other := slices.IndexFunc(names[first+1:], matches); other >= 0 {
		return first, fmt.Errorf("columns %d and %d could both be the %s; name just one of them %q", first+1, first+other+2, what, standard)
	}
	return first, nil
}

func isRate(name string) bool {
	switch name {
	case "rps", "qps", "rate", "requestrate", "requests", "requestss", "requestspersecond", "reqs", "load", "throughput", "value":
		return true
	}
	return false
}

func timeUnit(name string) (seconds float64, isTime bool) {
	switch name {
	case "seconds", "second", "secs", "sec", "s", "times", "timeseconds", "secondss":
		return 1, true
	case "milliseconds", "ms", "timems", "timestampms":
		return 0.001, true
	case "minutes", "minute":
		return 60, true
	case "hours", "hour":
		return 3600, true
	case "time", "timestamp", "datetime", "date", "ts", "t", "timeutc", "timestamputc":
		return 0, true
	}
	return 0, false
}
