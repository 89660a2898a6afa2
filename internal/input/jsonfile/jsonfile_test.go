package jsonfile

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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
		"{\n\"caf\ufffd\": 1}":                   "line 2: the key \"caf\ufffd\" is not valid text: save as UTF-8",
		"[]":                                     "line 1: the file holds a list, not an object",
		"{\"a\": 1,\n\"A\": 2}":                  `line 2: "a": it is also given on line 1`,
		`{"` + strings.Repeat("k", 600) + `":1}`: "a key is longer than 512 bytes",
		`{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + "}": "nested more than 32 deep",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want)
	}
}

// FuzzParse holds gjson to what encoding/json reads.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, true, null, {"b": "c"}]}`,
		` {"a\u0042": [[ ], { } ,-1e+3 , "\\\"]\ud83d\ude00\/"] , "" : false } `,
	} {
		_, err := Parse(seed)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		top, err := Parse(text)
		if err != nil {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var want any
		require.NoError(t, decoder.Decode(&want))
		requireSame(t, want, top)
	})
}

func requireSame(t *testing.T, want any, got Value) {
	switch want := want.(type) {
	case map[string]any:
		require.Len(t, got.Children, len(want))
		for key, member := range want {
			at := slices.IndexFunc(got.Children, func(v Value) bool { return v.Key == strings.ToLower(strings.TrimSpace(key)) })
			require.GreaterOrEqual(t, at, 0, key)
			requireSame(t, member, got.Children[at])
		}
	case []any:
		require.Len(t, got.Children, len(want))
		for i, item := range want {
			requireSame(t, item, got.Children[i])
		}
	case json.Number:
		require.Equal(t, want.String(), got.Text)
	case string:
		if strings.ContainsRune(want, utf8.RuneError) {
			require.Error(t, got.WantText())
		} else {
			require.Equal(t, strings.TrimSpace(want), got.Text)
		}
	}
}
