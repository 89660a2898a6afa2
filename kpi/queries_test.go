package kpi_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/trimtab-go/trimtab/kpi"
)

func sampleQueries(t testing.TB) string {
	text, err := os.ReadFile("testdata/queries.json")
	require.NoError(t, err)
	return string(text)
}

func TestAQueriesFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := kpi.LoadQueries("testdata/queries.json")
	require.NoError(t, err)
	require.Len(t, want, 3)
	assert.Equal(t, kpi.Template{Query: `sum(rate(requests_total{namespace="%[1]s",app="%[3]s"}[1m]))`}, want["default/throughput"])

	text := sampleQueries(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for name, variant := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       utf16,
		"letter case":  strings.NewReplacer(`"query"`, `"Query"`, "default/", "Default/").Replace(text),
		"stray spaces": strings.NewReplacer(`"query": "`, `" query ": " `, "\n", " \n\n").Replace(text),
	} {
		got, err := kpi.ParseQueries(strings.NewReader(variant))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestEveryProblemInAQueriesFileIsReportedWithItsLine(t *testing.T) {
	_, err := kpi.ParseQueries(strings.NewReader(`{
		"p95": {"query": "up"},
		"a/typo": {"querry": "up"},
		"a/short": {"query": "m{ns=\"%s\",app=\"%s\"}"},
		"a/address": {"query": "up", "endpoint": "prometheus:9090"},
		"a/flat": "up",
		"a/number": {"query": 1}}`))
	for _, want := range []string{
		`line 2: "p95": a key must be a profile's namespace/name`,
		`line 3: "a/typo.querry": the key is not query`,
		`line 4: "a/short.query": it holds 2 of %s, not 4`,
		`line 5: "a/address.endpoint": the address is not a URL`,
		`line 6: "a/flat": it is a string, not an object`,
		`line 7: "a/number.query": it is a number, not a string`,
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestAStrayByteIsRefusedOnlyWhereItWouldBeUsed(t *testing.T) {
	got, err := kpi.ParseQueries(strings.NewReader("{\"a/b\": {\"description\": \"caf\xe9\", \"query\": \"up{shop='café'}\"}}"))
	require.NoError(t, err)
	assert.Equal(t, kpi.Queries{"a/b": {Query: "up{shop='café'}"}}, got)

	_, err = kpi.ParseQueries(strings.NewReader("{\"a/b\": {\n\"query\": \"up{shop='caf\xe9'}\"}}"))
	assert.ErrorContains(t, err, `line 2: "a/b.query": it is not valid text: save as UTF-8`)
}

func TestAQueriesFileThatCannotBeRead(t *testing.T) {
	_, err := kpi.LoadQueries("testdata/absent.json")
	assert.ErrorContains(t, err, "testdata/absent.json")
	_, err = kpi.ParseQueries(strings.NewReader(strings.Repeat(" ", 1<<20) + "{}"))
	assert.ErrorContains(t, err, "too large")
}

func FuzzParseQueries(f *testing.F) {
	f.Add(sampleQueries(f))
	f.Fuzz(func(t *testing.T, text string) {
		queries, err := kpi.ParseQueries(strings.NewReader(text))
		if err != nil {
			return
		}
		_, err = kpi.NewMeter(&recorder{}, kpi.Config{Queries: queries})
		assert.NoError(t, err)
	})
}
