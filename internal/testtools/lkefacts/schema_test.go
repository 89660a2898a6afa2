package lkefacts

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckCatchesEachKindOfMismatch(t *testing.T) {
	schema := Schema{"note": String | Absent}.withList("items", Schema{"id": Number | Null})
	require.NoError(t, schema.Check(`{"items": []}`, `{"items": [{"id": null}, {"id": 1}], "note": ""}`))
	for reply, want := range map[string]string{
		`{"items": [{"id": "1"}]}`:             `"items[].id" may not be "1"`,
		`{"items": [{"id": 1}], "note": null}`: `"note" may not be <nil>`,
		`{"items": [{"id": 1}, {}]}`:           `"items[].id" is missing`,
		`{"items": [{"id": 1, "name": "a"}]}`:  `"items[].name" is not a field that Linode sends`,
		`{"items": []}`:                        `"items[].id" is in no reply`,
	} {
		require.ErrorContains(t, schema.Check(reply), want)
	}
}
