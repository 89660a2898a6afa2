package jsonfile

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValuesKeepTheirPlace(t *testing.T) {
	top, err := Parse("{\n\" A \": [\n1.50,\n{\"b\": \" x \"}],\n\n\"c\": null}")
	require.NoError(t, err)
	assert.Equal(t, []Value{
		{Kind: Array, Key: "a", Path: "a", Line: 2, Children: []Value{
			{Kind: Number, Path: "a[0]", Line: 3, Text: "1.50"},
			{Kind: Object, Path: "a[1]", Line: 4, Children: []Value{{Kind: String, Key: "b", Path: "a[1].b", Line: 4, Text: "x"}}},
		}},
		{Kind: Null, Key: "c", Path: "c", Line: 6},
	}, top.Children)
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                    "the file is empty",
		"{\n\"a\": 1,\n}":                        "line 3: not JSON",
		"{\n// note\n}":                          "line 2: not JSON",
		"{\"a\":\n\"b":                           "line 2: not JSON",
		"{}\n{}":                                 "line 2: not JSON",
		"[]":                                     "line 1: the file holds a list, not an object",
		"{\"a\": 1,\n\"A\": 2}":                  `line 2: "a": it is also given on line 1`,
		`{"` + strings.Repeat("k", 600) + `":1}`: "a key is longer than 512 bytes",
		`{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + "}": "nested more than 32 deep",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a": [1, true, null, {"b": "c"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		top, err := Parse(text)
		if err != nil {
			return
		}
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &members))
		assert.Len(t, top.Children, len(members))
	})
}
