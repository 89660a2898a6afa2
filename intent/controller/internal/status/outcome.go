package status

import (
	"errors"

	"github.com/trimtab-go/trimtab/intent/controller/internal/safety"
)

// The ways in which an action ends.
const (
	Performed = "performed"
	Refused   = "refused"
	Failed    = "failed"
)

// Outcome names the way in which an action ended, by its error.
func Outcome(err error) string {
	switch {
	case err == nil:
		return Performed
	case errors.Is(err, safety.ErrRefused):
		return Refused
	}
	return Failed
}
