package trace

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forms all hold the same trace.
var forms = map[string]string{
	"plain":                "seconds,rps\n0,1.5\n600,1200\n1200,0\n",
	"no header":            "0,1.5\n600,1200\n1200,0",
	"BOM and CRLF":         "\ufeffseconds,rps\r\n0,1.5\r\n600,1200\r\n1200,0\r\n",
	"case and spaces":      " Seconds , RPS \n 0 , 1.5\n600,\u00a01200 \n1200,0\n",
	"empty rows":           "\n\nseconds,rps\n\n0,1.5\n,\n600,1200\n  \n1200,0\n,,\n",
	"decimal commas":       "seconds;rps\n0;1,5\n600;1200\n1200;0\n",
	"grouped, German":      "seconds;rps\n0;1,5\n600;1.200,0\n1200;0\n",
	"grouped, English":     "seconds,rps\n0,1.5\n600,\"1,200\"\n1200,0\n",
	"grouped, French":      "seconds;rps\n0;1,5\n600;1\u202f200\n1 200;0\n",
	"tabs":                 "seconds\tnote\trps\n0\t\t1.5\n600\ta, b\t1200\n1200\t\t0\n",
	"aligned":              "seconds   rps\n0         1.5\n600       1200\n1200      0\n",
	"title":                "Traffic, \"web\n2026-01-01,12:00\nsep=,\n\nseconds,rps\n0,1.5\n600,1200\n1200,0\n",
	"Latin-1 where unused": "Caf\xe9\nseconds,rps,r\xe9gion\n0,1.5,\xcele\n# d\xe9jeuner\n600,1200\n1200,0\n",
	"comments":             "# exported\n0,1.5\n# lunch\n600,1200\n1200,0\n",
	"extra columns":        "id,rps,value,seconds,note\n1,1.5,7,0,\"two\nlines\"\n2,1200,7,600\n3,0,7,1200,x\n",
	"quoted":               "\"seconds\",\"rps\"\n\"0\",\"1,5\"\n\"600\",\"1,2e3\"\n\"1200\",\"0\"\n",
	"minutes":              "minutes,requests per second\n0,1.5\n10,1200\n20,0\n",
	"RFC 3339":             "timestamp,rps\n2026-03-29T00:50:00Z,1.5\n2026-03-29T03:00:00+02:00,1200\n2026-03-29t01:10:00.000z,0\n",
	"spreadsheet times":    "Time,Value\n2026-01-01 23:50,1.5\n2026-01-02,1200\n2026-01-02 00:10:00,0\n",
	"day first":            "time;rps\n01/02/2026 23:50;1,5\n02/02/2026 00:00;1200\n02/02/2026 00:10;0\n",
	"month first":          "time,rps\n2/1/2026 11:50 PM,1.5\n2/2/2026 12:00 AM,1200\n2/2/2026 12:10 am,0\n",
	"date and time apart":  "date,time,rps\n31.01.2026,23:50,1.5\n01.02.2026,00:00,1200\n01.02.2026,00:10,0\n",
	"Unix seconds":         "timestamp,rps\n1767225600,1.5\n1767226200,1200\n1767226800,0\n",
	"Unix milliseconds":    "timestamp,rps\n1767225600000,1.5\n1767226200000,1200\n1767226800000,0\n",
	"grouped seconds":      "seconds;rps\n0;1,5\n600;1200\n1.200;0\n",
	"compact dates":        "date,rps\n202601312350,1.5\n202602010000,1200\n202602010010,0\n",
	"elapsed":              "time,rps\n23:50:00,1.5\n24:00:00,1200\n24:10:00,0\n",
	"any name":             "Time,sum(rate(requests_total[5m]))\n2026-01-01 23:50:00,1.5\n2026-01-02 00:00:00,1200\n2026-01-02 00:10:00,0\n",
	"labelled times":       "Id,m1\nMessages,\nLabel,Count\n2026/01/01 23:50:00,1.5\n2026/01/02 00:00:00,1200\n2026/01/02 00:10:00,0\n",
	"dated title":          "Date,2026-01-01\nTime zone,UTC\nseconds,rps\n0,1.5\n600,1200\n1200,0\n",
	"a vague name too":     "seconds,Load,Requests/sec\n0,7,1.5\n600,7,1200\n1200,7,0\n",
	"beside text":          "seconds,host,value\n0,a,1.5\n600,a,1200\n1200,a,0\n",
	"query_range":          "\ufeff\r\n" + matrix(`{"metric":{},"values":[[1767225600.5,"1.5"],[1767225900.5,"NaN"],[1767226200.5,"1200"],[1767226800.5,"0"]]}`),
	"newest first":         "seconds,rps\n1200,0\n600,1200\n0,1.5\n",
}

func matrix(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + "]}}"
}

const (
	webSeries = `{"metric":{"app":"web"},"values":[[0,"1"],[600,"2"]]}`
	apiSeries = `{"metric":{"app":"api"},"values":[[0,"3"],[600,"4"]]}`
)

// rising is 50 rows that rise by 10, and start again from 0 at a row.
func rising(header string, resetAt int) string {
	for i := range 50 {
		header += fmt.Sprintf("\n%d,%d", 60*i, 10*(i%resetAt))
	}
	return header
}

func TestAChosenColumnIsRead(t *testing.T) {
	for _, tc := range []struct{ text, column, source string }{
		{"seconds,rps,Cache Hits\n0,1,3\n600,2,4\n", "cache hits", `"Cache Hits" by "seconds", 2 rows over 0.01389 days`},
		{matrix(webSeries, apiSeries), `app="api"`, `"{app=\"api\"}" by "time"`},
	} {
		got, err := parse(tc.text, tc.column)
		require.NoError(t, err)
		assert.Equal(t, []float64{3, 4}, got.rates)
		assert.Contains(t, got.Source(), tc.source)
		_, err = parse(tc.text, "misspelt")
		assert.ErrorContains(t, err, `"misspelt"`)
	}
}

func TestARampThatIsCalledARateIsNoCounter(t *testing.T) {
	_, err := parse(rising("seconds,rps", 50), "")
	require.NoError(t, err)
	_, err = parse(rising("seconds,value", 50), "value")
	require.NoError(t, err)
}

func TestSpreadsheetSerialDatesAreDays(t *testing.T) {
	got, err := parse("date,requests\n46000,5\n46000.5,7\n46001,6\n", "")
	require.NoError(t, err)
	assert.Equal(t, 36*time.Hour, got.Length())
}

func load(t *testing.T, text string) (Trace, error) {
	path := filepath.Join(t.TempDir(), "trace.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path, "")
}

func TestEveryFormReadsTheSame(t *testing.T) {
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, text)
			require.NoError(t, err)
			assert.Equal(t, []float64{0, 600, 1200}, got.seconds)
			assert.Equal(t, []float64{1.5, 1200, 0}, got.rates)
		})
	}
}

var refusals = map[string]string{
	"time,my query\n0,N/A\n600,2\n":            `line 2: "N/A" is not a number`,
	"Time,Load,Served\n0,1,2\n600,1,2\n":       `could both be the rate ("Load" and "Served"); choose with --column`,
	rising("timestamp,value", 50):              "only rise, so they look like a counter",
	rising("timestamp,requests", 30):           "only rise, so they look like a counter",
	matrix():                                   "found no series",
	matrix(webSeries, apiSeries):               `2 series, such as {app="web"} and {app="api"}`,
	`{"status":"error","error":"parse error"}`: `an error from Prometheus: "parse error"`,
	`{"data":{"resultType":"vector"}}`:         `resultType is "vector"`,
	`{"data":`:                                 "not a reply of Prometheus's query_range",
	"":                                         "found no header",
	"seconds,rps\n0,1\n":                       "at least two rows",
	"when,how many\n0,1\n600,2\n":              "line 2: the rows start here, but no line above names",
	"x,1\n600,2\n1200,3\n":                     "line 2: the rows start here",
	"0,1,5\n600,2,5\n":                         "line 1: 3 columns and no header",
	"seconds,rps\n0,1,5\n600,2\n":              "line 2: 3 values for 2 columns",
	"seconds,rps,RPS\n0,1,2\n":                 "line 1: columns 2 and 3 could both be the rate",
	"title\n\nseconds,rps\n0,1\n600,\n":        "line 5: the rate is missing",
	"seconds,rps\n0,1\n,2\n":                   "line 3: the time is missing",
	"seconds,rps\n0,1\n600,1\xa0200\n":         "line 3: \"1\ufffd200\" is not valid text: save as UTF-8",
	"time (\xb5s),rps\n0,1\n600,2\n":           "line 1: \"time (\ufffds)\" is not valid text: save as UTF-8",
	"seconds,rps\n0,1\n600,NaN\n":              `line 3: "NaN" is not a number`,
	"seconds,rps\n0,1\n600,1e999\n":            `line 3: "1e999" is not a number`,
	"seconds,rps\n0,1\n600,0x10\n":             `line 3: "0x10" is not a number`,
	"seconds,rps\n0,1\n600,-2\n":               `line 3: "-2" is a negative rate`,
	"seconds,rps\n0,1\n600,2\nTotal,3\n":       `line 4: "Total" is not a number`,
	"seconds,rps\n0,1\n600,\"2\n":              "line 3: extraneous or missing",
	"seconds;rps\n0;1,234\n600;2\n":            `line 2: "1,234" could be 1234 or 1.234`,
	"seconds;rps\n0;1.234\n600;2\n":            `line 2: "1.234" could be 1.234 or 1234`,
	"seconds;rps\n0;1,5\n600;2.5\n":            `line 3: "2.5" and "1,5" on line 2 use different decimal marks`,
	"seconds,rps\n0,1\n600,2\n600,3\n":         `line 4: "600" repeats the time of line 3`,
	"seconds,rps\n0,1\n600,2\n300,3\n":         `line 4: "300" is out of order after line 3`,
	"time,rps\n46023.0,1\n46023.5,2\n":         "are the times in seconds?",
	"seconds,rps\n0,1\n1e300,2\n":              "must last from 10 minutes to 3660 days",
	"time,rps\nnoon,1\nlater,2\n":              `line 2: "noon" is neither seconds nor a timestamp`,
	"time,rps\n1/2/2026,1\n1/3/2026,2\n":       `line 2: "1/2/2026" could be day/month or month/day`,
	"time,rps\n2026-02-28,1\n2026-02-30,2\n":   `line 3: "2026-02-30" is not a timestamp`,
}

func TestRefusalsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range refusals {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want, "%q", text)
		assert.ErrorContains(t, err, "trace.csv", "%q", text)
	}
}

func TestLimits(t *testing.T) {
	_, err := parse("seconds,rps\n0,"+strings.Repeat("1", maxLineBytes), "")
	assert.ErrorContains(t, err, "line 2: longer than the limit")

	full := table{rates: make([]cell, MaxRows)}
	assert.ErrorContains(t, full.add([]string{"0", "1"}, 1), "limit of 2000000 rows")

	path := filepath.Join(t.TempDir(), "huge.csv")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, MaxBytes+1))
	_, err = Load(path, "")
	assert.ErrorContains(t, err, "huge.csv")
}

func TestResample(t *testing.T) {
	ramp := Trace{seconds: []float64{0, 60, 120}, rates: []float64{8, 0, 4}}
	assert.Equal(t, 3*time.Minute, ramp.Length())

	rates, err := ramp.Resample(time.Minute, 30*time.Second, 4, 100)
	require.NoError(t, err)
	assert.Equal(t, []float64{0, 50, 100, 100}, rates, "the peak is that of the part replayed")

	_, err = ramp.Resample(time.Minute, time.Second, 1, 100)
	assert.ErrorContains(t, err, "no peak to scale")
}

func FuzzParse(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	for text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parse(text, "")
		if err != nil {
			return
		}
		require.True(t, got.seconds[0] == 0 && slices.IsSorted(got.seconds))
		require.True(t, got.Length() >= MinLength && got.Length() <= MaxLength)
		rates, _ := got.Resample(0, got.Length()/50, 50, 1000)
		for _, rate := range rates {
			require.False(t, rate < 0 || rate > 1000 || math.IsNaN(rate), "rate %v", rate)
		}
	})
}
