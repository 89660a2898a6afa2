package trace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// header is a line that may name the columns, with the row below it.
type header struct {
	fields, firstRow []string
	// names are the fields' letters and digits, in lower case.
	names []string
}

func plainName(field string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(field), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
}

// readHeader finds the columns by name. A line is the header if it names a time and has a column that could be the rate.
// column, if not empty, is the user's choice of that.
func readHeader(fields, firstRow []string, column string) (found layout, isHeader bool, err error) {
	h := header{fields: fields, firstRow: firstRow, names: make([]string, len(fields))}
	for i, field := range fields {
		h.names[i] = plainName(field)
	}
	times := h.timeColumns()
	if len(times) == 0 {
		return layout{}, false, nil
	}
	rates := h.rateColumns(times)
	if len(rates) == 0 {
		return layout{}, false, nil
	}
	if column != "" {
		if rates = h.where(func(i int) bool { return h.names[i] == plainName(column) && !slices.Contains(times, i) }); len(rates) == 0 {
			return layout{}, true, fmt.Errorf("no column of rates is named %.40q; the columns are %.40q", column, fields)
		}
	}
	found = layout{columns: len(fields), time: times[0], rate: rates[0], date: -1}
	var timeErr, rateErr error
	if date, clock := slices.Index(h.names, "date"), slices.Index(h.names, "time"); len(times) > 1 && date >= 0 && clock >= 0 {
		found.date, found.time = date, clock
	} else if len(times) > 1 {
		timeErr = fmt.Errorf(`columns %d and %d could both be the time; name just one of them "seconds"`, times[0]+1, times[1]+1)
	}
	if len(rates) > 1 {
		rateErr = fmt.Errorf("columns %d and %d could both be the rate (%.40q and %.40q); %s", rates[0]+1, rates[1]+1, fields[rates[0]], fields[rates[1]], howToChoose)
	}
	found.timeName, found.rateName = fields[found.time], fields[found.rate]
	found.unit, _ = timeUnit(h.names[found.time])
	found.surelyRate = column != "" || isRequestRate(h.names[found.rate])
	// Names are compared by their letters, so "Time (µs)" in another encoding would pass for "Time (s)".
	return found, true, errors.Join(checkText(found.timeName, found.rateName), timeErr, rateErr)
}

const howToChoose = "choose with --column, or a scenario's load.column"

func (h header) where(matches func(column int) bool) (columns []int) {
	for i := range h.names {
		if matches(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// firstFound returns the columns that pass the first test which any passes.
func (h header) firstFound(tests ...func(column int) bool) []int {
	for _, test := range tests {
		if columns := h.where(test); len(columns) > 0 {
			return columns
		}
	}
	return nil
}

func (h header) timeColumns() []int {
	return h.firstFound(
		func(i int) bool { return h.names[i] == "seconds" },
		func(i int) bool { _, ok := timeUnit(h.names[i]); return ok },
		func(i int) bool { return i == 0 && h.names[i] == "label" }, // CloudWatch has this above its times.
	)
}

// rateColumns trusts a vague name, such as "load", only where no other column holds numbers.
func (h header) rateColumns(times []int) []int {
	// A title such as "Date,Monday" has no times below it.
	timesFollow := times[0] < len(h.firstRow) && strings.ContainsAny(h.firstRow[times[0]], "0123456789")
	mayBeRate := func(i int) bool {
		return timesFollow && !slices.Contains(times, i) && h.fields[i] != "" && !isNumeric(h.fields[i])
	}
	return h.firstFound(
		func(i int) bool { return h.names[i] == "rps" },
		func(i int) bool { return isRequestRate(h.names[i]) },
		func(i int) bool { return mayBeRate(i) && i < len(h.firstRow) && isNumeric(h.firstRow[i]) },
		func(i int) bool {
			return slices.Contains([]string{"rate", "requests", "reqs", "load", "throughput", "value"}, h.names[i])
		},
		mayBeRate,
	)
}

func isNumeric(field string) bool {
	return field != "" && (unicode.IsDigit(rune(field[0])) || field[0] == '-')
}

// isRequestRate is true for a name that can mean nothing but requests a second.
func isRequestRate(name string) bool {
	switch name {
	case "rps", "qps", "requestrate", "requestss", "requestssec", "requestspersecond", "requestspersec", "reqsec", "reqssec":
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
