package spec

import (
	"regexp"
	"strconv"
	"time"
)

const day = 24 * time.Hour

var spanPart = regexp.MustCompile(`^([0-9]{1,6}(?:\.[0-9]{1,3})?)([smhdw])`)

// parseSpan reads a duration as both Go and Prometheus write it, since neither's parser takes all of the other's: "1.5h" and "7d".
func parseSpan(text string, longest time.Duration) (span time.Duration, ok bool) {
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}
	var total float64
	for text != "" {
		part := spanPart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		// The pattern admits only numbers.
		count, _ := strconv.ParseFloat(part[1], 64)
		total, text = total+count*float64(units[part[2]]), text[len(part[0]):]
	}
	return time.Duration(min(total, float64(longest))), total <= float64(longest)
}
