package promql

import (
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Range is a range selector, such as requests_total{app="web"}[1m].
type Range struct {
	// Selector is the text before the brackets.
	Selector string
	Window   time.Duration
}

// ShortestRange returns the query's range selector with the shortest window. It
// skips subqueries, and windows that are not a plain duration.
func ShortestRange(query string) (shortest Range, found bool) {
	var (
		lexer lexer
		// The last metric name, with any matchers after it, lies between start and end.
		start, end int
		inMatchers bool
	)
	for i := range len(query) {
		c, isText := query[i], lexer.quote != 0 || lexer.comment
		previous := lexer.last
		lexer.read(c)
		switch {
		case isText || lexer.comment || c <= ' ':
		case inMatchers:
			inMatchers, end = c != '}', i+1
		case c == '{':
			if !isNameByte(previous) {
				start = i
			}
			inMatchers = true
		case isNameByte(c):
			if i == 0 || !isNameByte(query[i-1]) {
				start = i
			}
			end = i + 1
		case c == '[' && (previous == '}' || isNameByte(previous)):
			text, _, _ := strings.Cut(query[i+1:], "]")
			window, err := model.ParseDuration(strings.TrimSpace(text))
			if err == nil && window > 0 && (!found || time.Duration(window) < shortest.Window) {
				shortest, found = Range{query[start:end], time.Duration(window)}, true
			}
		}
	}
	return shortest, found
}

func isNameByte(c byte) bool {
	return c == '_' || c == ':' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
