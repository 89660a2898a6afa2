package promql

import (
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Windows returns the duration of each range selector and subquery. It skips those that are not a plain duration.
func Windows(query string) (windows []time.Duration) {
	var lexer lexer
	for i := range len(query) {
		if query[i] == '[' && lexer.quote == 0 && !lexer.comment {
			text, _, _ := strings.Cut(query[i+1:], "]")
			text, _, _ = strings.Cut(text, ":")
			if window, err := model.ParseDuration(strings.TrimSpace(text)); err == nil {
				windows = append(windows, time.Duration(window))
			}
		}
		lexer.read(query[i])
	}
	return windows
}
