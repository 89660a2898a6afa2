package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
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
	// timeName and rateName are empty if there is no header.
	timeName, rateName string
	// surelyRate is true if the user chose the column, or its name says that it is a rate.
	surelyRate bool
}

func readTable(text, column string) (table, error) {
	line := 0
	for each := range strings.Lines(text) {
		if line++; len(each) > maxLineBytes {
			return table{}, fmt.Errorf("line %d: longer than the limit of %d bytes", line, maxLineBytes)
		}
	}
	found, body, skipped, err := findLayout(text, column)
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
func findLayout(text, column string) (found layout, body string, skipped int, err error) {
	for body = text; body != "" && skipped < maxTitleLines; skipped++ {
		line, rest, _ := strings.Cut(body, "\n")
		for _, separator := range separators {
			fields, _ := newReader(line, separator).Read()
			fields = tidy(fields)
			if len(fields) < 2 {
				continue
			}
			if found, isHeader, err := readHeader(fields, firstRow(rest, separator), column); isHeader && (separator != ' ' || len(fields) == 2) {
				found.separator = separator
				if err != nil {
					err = fmt.Errorf("line %d: %w", skipped+1, err)
				}
				return found, rest, skipped + 1, err
			}
			if looksLikeData(fields) && !headerFollows(rest) {
				return layout{separator: separator, columns: 2, rate: 1, date: -1, surelyRate: column != ""}, body, skipped, checkHeadless(text[:len(text)-len(body)], fields, skipped+1)
			}
		}
		body = rest
	}
	return layout{}, "", 0, errors.New(`line 1: found no header such as "seconds,rps", and no row of a time and a rate`)
}

func firstRow(text string, separator rune) []string {
	reader := newReader(text, separator)
	for range maxTitleLines {
		fields, err := reader.Read()
		if fields = tidy(fields); err != nil || len(fields) > 0 {
			return fields
		}
	}
	return nil
}

// headerFollows tells a title that starts with a date from the first row of a file that has no header.
func headerFollows(text string) bool {
	lines := strings.SplitN(text, "\n", maxTitleLines)
	split := func(line string) []string {
		return strings.FieldsFunc(line, func(r rune) bool { return r != ' ' && strings.ContainsRune(separators, r) })
	}
	for i, line := range lines[:len(lines)-1] {
		below, _, _ := strings.Cut(lines[i+1], "\n")
		if _, isHeader, _ := readHeader(split(line), split(below), ""); isHeader {
			return true
		}
	}
	return false
}

func looksLikeData(fields []string) bool {
	numeric := 0
	for _, field := range fields {
		if isNumeric(field) {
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
