package fakelke

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Types named *JSON are the shapes of Linode's replies. linodego's types are not used, because they cannot
// express null, and because a mistake in them would be made by client and fake alike.

type errorJSON struct {
	Reason string `json:"reason"`
	Field  string `json:"field,omitempty"`
}

func success[T any](value T) response {
	body, err := json.Marshal(value)
	if err != nil {
		return failure(http.StatusInternalServerError, err.Error(), "")
	}
	return response{status: http.StatusOK, contentType: jsonType, body: body}
}

func failure(status int, reason, field string) response {
	reply := success(map[string][]errorJSON{"errors": {{Reason: reason, Field: field}}})
	reply.status = status
	return reply
}

// invalid is the refusal of a request for one of its fields. A check returns nil if it refuses nothing.
func invalid(field, format string, args ...any) *response {
	return new(failure(http.StatusBadRequest, fmt.Sprintf(format, args...), field))
}

func notFound() response { return failure(http.StatusNotFound, "Not found", "") }

// mapAll never returns nil, since Linode writes an empty list as [].
func mapAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }
