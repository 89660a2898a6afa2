package trace

import (
	"errors"
	"strconv"
	"strings"
)

// readNumbers reads a whole column by one convention, decimal points or decimal
// commas. One value such as 0,5 or 12.25 settles which, as does a plausible
// function that accepts just one of the two readings.
func readNumbers(column []cell, separator rune, plausible func([]float64) bool) ([]float64, error) {
	points, badPoint := readWith(column, ".", ",")
	commas, badComma := readWith(column, ",", ".")
	switch {
	case badPoint >= 0 && badComma >= 0:
		return nil, explain(column, min(badPoint, badComma), max(badPoint, badComma))
	case badComma >= 0, badPoint < 0 && plausible(points) && !plausible(commas):
		return points, nil
	case badPoint >= 0, plausible(commas) && !plausible(points):
		return commas, nil
	}
	for i, c := range column {
		// Nobody groups thousands with points in a file that is separated by commas.
		if points[i] != commas[i] && (separator != ',' || strings.Contains(c.text, ",")) {
			return nil, c.errorf("could be %v or %v; write the column with no thousands separators and other than three decimals", points[i], commas[i])
		}
	}
	return points, nil
}

// explain says why neither convention reads the column, given where each gave up.
func explain(column []cell, first, second int) error {
	_, asPoint := readNumber(column[second].text, ".", ",")
	_, asComma := readNumber(column[second].text, ",", ".")
	if asPoint != nil && asComma != nil {
		return column[second].errorf("is not a number")
	}
	return column[second].errorf("and %.40q on line %d use different decimal marks", column[first].text, column[first].line)
}

// readWith returns the numbers and -1, or the index of the first cell that is not one.
func readWith(column []cell, decimal, thousands string) ([]float64, int) {
	numbers := make([]float64, len(column))
	for i, c := range column {
		var err error
		if numbers[i], err = readNumber(c.text, decimal, thousands); err != nil {
			return nil, i
		}
	}
	return numbers, -1
}

var errNotNumber = errors.New("not a number")

func readNumber(text, decimal, thousands string) (float64, error) {
	whole, fraction, hasFraction := strings.Cut(text, decimal)
	for _, mark := range []string{thousands, " ", "\u00a0", "\u202f", "'", "’"} {
		if strings.Contains(whole, mark) {
			if !groupsThousands(strings.Split(strings.TrimLeft(whole, "+-"), mark)) {
				return 0, errNotNumber
			}
			whole = strings.ReplaceAll(whole, mark, "")
			break
		}
	}
	if hasFraction {
		whole += "." + fraction
	}
	// ParseFloat would also take NaN, Inf, hexadecimal and underscores.
	if strings.Trim(whole, "0123456789.eE+-") != "" {
		return 0, errNotNumber
	}
	return strconv.ParseFloat(whole, 64)
}

func groupsThousands(groups []string) bool {
	for i, group := range groups {
		if !allDigits(group) || len(group) > 3 || (i > 0 && len(group) < 3) {
			return false
		}
	}
	return groups[0][0] != '0'
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
