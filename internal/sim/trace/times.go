package trace

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// readTimes returns each row's time in seconds, from any origin. The first row decides the form.
func readTimes(t table) ([]float64, error) {
	first := t.times[0].text
	if _, ok := readElapsed(first); ok {
		return readEach(t.times, readElapsed, "is not hours:minutes[:seconds], as the first row is")
	}
	if readings := dateReaders(first); len(readings) > 0 && (t.unit == 0 || !allDigits(first)) {
		return readDates(t.times, readings)
	}
	if !strings.ContainsAny(first, "0123456789") || strings.ContainsAny(first, ":/") {
		return nil, t.times[0].errorf("is neither seconds nor a timestamp such as 2026-01-31T12:00:00Z")
	}
	seconds, err := readNumbers(t.times, t.separator, slices.IsSorted)
	if err != nil {
		return nil, err
	}
	unit := t.unit
	if unit == 0 {
		unit = unitBySize(seconds[0], strings.HasPrefix(plainName(t.timeName), "date"))
	}
	for i := range seconds {
		seconds[i] *= unit
	}
	return seconds, nil
}

// unitBySize tells Unix milli-, micro- and nanoseconds from seconds by their size. A small
// number in a column of dates counts days, as in a spreadsheet that has lost its format.
func unitBySize(value float64, isDate bool) float64 {
	switch {
	case isDate && value > 1e4 && value < 1e5:
		return (24 * time.Hour).Seconds()
	case value > 1e17:
		return 1e-9
	case value > 1e14:
		return 1e-6
	case value > 1e11:
		return 1e-3
	}
	return 1
}

type timeReader func(text string) (seconds float64, ok bool)

func readEach(column []cell, read timeReader, complaint string) ([]float64, error) {
	seconds := make([]float64, len(column))
	for i, c := range column {
		var ok bool
		if seconds[i], ok = read(c.text); !ok {
			return nil, c.errorf("%s", complaint)
		}
	}
	return seconds, nil
}

// readElapsed reads 7:30 or 31:07:30, as a spreadsheet shows a duration.
func readElapsed(text string) (seconds float64, ok bool) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || len(parts) > 3 {
		return 0, false
	}
	unit := 3600.0
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || (i > 0 && n >= 60) {
			return 0, false
		}
		seconds += float64(n) * unit
		unit /= 60
	}
	return seconds, true
}

// readDates settles 01/02/2026 by the rest of the column: the right reading is
// the only one that is valid throughout, or else the only one with a constant step.
func readDates(column []cell, readers []timeReader) ([]float64, error) {
	var valid [][]float64
	var failure error
	for _, read := range readers {
		seconds, err := readEach(column, read, "is not a timestamp in the form of the first row")
		if err != nil {
			failure = err
			continue
		}
		origin := seconds[0]
		for i := range seconds {
			seconds[i] -= origin
		}
		valid = append(valid, seconds)
	}
	if valid = slices.CompactFunc(valid, slices.Equal); len(valid) == 0 {
		return nil, failure
	}
	if len(valid) > 1 {
		valid = slices.DeleteFunc(valid, func(seconds []float64) bool { return !constantStep(seconds) })
	}
	if len(valid) != 1 {
		return nil, column[0].errorf("could be day/month or month/day; write dates as 2026-01-31")
	}
	return valid[0], nil
}

func constantStep(seconds []float64) bool {
	for i := 2; i < len(seconds); i++ {
		if seconds[i]-seconds[i-1] != seconds[1]-seconds[0] {
			return false
		}
	}
	return true
}

// dateReaders returns a reader for each order of day and month in which sample is a date.
func dateReaders(sample string) (readers []timeReader) {
	dates := []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "2.1.06", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "Jan 2, 2006", "2/Jan/2006",
		"2/1/2006", "1/2/2006", "2/1/06", "1/2/06", "2-1-2006", "1-2-2006",
	}
	// No Unix time of these years has 8, 12 or 14 digits.
	if strings.HasPrefix(sample, "19") || strings.HasPrefix(sample, "20") {
		dates = append(dates, "20060102", "200601021504", "20060102150405")
	}
	for _, date := range dates {
		read := dateReader(date)
		if _, ok := read(sample); ok {
			readers = append(readers, read)
		}
	}
	return readers
}

// dateReader allows any form of the time of day in any row, since spreadsheets
// leave out a midnight. Named zones other than UTC are refused: their offsets are not known.
func dateReader(date string) timeReader {
	layouts := []string{date}
	for _, clock := range []string{"T15:04:05", "T15:04", " 15:04:05", " 15:04", ", 15:04:05", ":15:04:05", " 3:04:05 PM", " 3:04 PM", ", 3:04:05 PM"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
			layouts = append(layouts, date+clock+zone)
		}
	}
	return func(text string) (float64, bool) {
		text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
		for i, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				// The next row most likely has the same form.
				layouts[0], layouts[i] = layout, layouts[0]
				return float64(at.Unix()) + float64(at.Nanosecond())/1e9, true
			}
		}
		return 0, false
	}
}
