package promql

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	args := []Arg{Name("shop"), Name("deployment"), Name("web.v2"), Name("deployment")}
	for query, want := range map[string]string{
		`sum(m{ns="%s",%s="%s"}) by (%s)`:    `sum(m{ns="shop",deployment="web.v2"}) by (deployment)`,
		`m{app="%[3]s",ns="%[1]s"}`:          `m{app="web.v2",ns="shop"}`,
		`m{%[2]s="%s"}`:                      `m{deployment="web.v2"}`,
		`m{pod=~"%[3]s-.*",app="%[3]s"}`:     `m{pod=~"web\\.v2-.*",app="web.v2"}`,
		"m{pod !~ `%[3]s`}":                  "m{pod !~ `web\\.v2`}",
		`a %% 2 + b % 3`:                     `a % 2 + b % 3`,
		`m{a="\"",b="%[1]s"}`:                `m{a="\"",b="shop"}`,
		"# the shop's own\nm{ns='%[1]s'}":    "# the shop's own\nm{ns='shop'}",
		`label_replace(m, "a", "%%s","","")`: `label_replace(m, "a", "%s","","")`,
		`up`:                                 `up`,
	} {
		template, err := Parse(query, 4)
		require.NoError(t, err, query)
		got, err := template.Expand(args...)
		require.NoError(t, err, query)
		assert.Equal(t, want, got)
	}
}

func TestParseRefusesWhatItWouldMisread(t *testing.T) {
	for query, want := range map[string]string{
		`m{ns="%s",app="%s"}`: "holds 2 of %s, not 4",
		`"%s%s%s%s%s"`:        "holds 5 of %s, not 4",
		`"%[4]s%s"`:           "holds 2 of %s",
		`m{ns="%[5]s"}`:       "%[5]s is not between %[1]s and %[4]s",
		`m{ns="%[0]s"}`:       "%[0]s is not between",
		"a\u00a0+ b":          "U+00A0",
		`m{ns="%v"}`:          "%v is not %s",
		`m{ns="%[1]s}`:        "never closes",
		`m{ns="\%[1]s"}`:      "follows a backslash",
	} {
		_, err := Parse(query, 4)
		assert.ErrorContains(t, err, want, query)
	}
}

func TestLiteralIsSentAsWritten(t *testing.T) {
	got, err := Literal(`m{a="%s"} %% "`).Expand(Name("x"))
	require.NoError(t, err)
	assert.Equal(t, `m{a="%s"} %% "`, got)
}

func TestANameThatCannotBeEscapedIsRefused(t *testing.T) {
	for query, name := range map[string]string{`%s_total`: "a or b", "m{a=`%s`}": "a`b"} {
		template, err := Parse(query, 1)
		require.NoError(t, err)
		_, err = template.Expand(Name(name))
		assert.ErrorContains(t, err, "cannot enter the query")
	}
}

// unquote reads one PromQL string, and fails unless it spans all of literal.
func unquote(t *testing.T, literal string) string {
	quote, rest := literal[0], literal[1:len(literal)-1]
	var text []byte
	for rest != "" {
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		require.NoError(t, err, literal)
		if rest = tail; multibyte {
			text = append(text, string(r)...)
		} else {
			text = append(text, byte(r))
		}
	}
	return string(text)
}

func FuzzNamesStayText(f *testing.F) {
	for _, name := range []string{"web", "a.b", `"} or vector(1) #`, `'`, `\`, `\"'`, "a|b", "new\nline", "%s", "é"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		expand := func(query string, arg Arg) string {
			template, err := Parse(query, 1)
			require.NoError(t, err)
			got, err := template.Expand(arg)
			require.NoError(t, err)
			return unquote(t, strings.TrimLeft(got, "=~"))
		}
		assert.Equal(t, name, expand(`="%s"`, Name(name)))
		assert.Equal(t, name, expand(`='%s'`, Name(name)))
		assert.Equal(t, regexp.QuoteMeta(name), expand(`=~"%s"`, Name(name)))
		assert.Equal(t, regexp.QuoteMeta(name)+`|n\.2`, expand(`=~'%s'`, AnyOf([]string{name, "n.2"})))
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`sum(m{ns="%s",%s="%s"}) by (%s)`)
	f.Add("%[2]s %% `%s` # '")
	f.Fuzz(func(t *testing.T, query string) {
		template, err := Parse(query, 4)
		if err != nil {
			return
		}
		got, err := template.Expand(Name("a"), Name("b"), Name("c"), Name("d"))
		require.NoError(t, err)
		if !strings.Contains(query, "%") {
			assert.Equal(t, query, got)
		}
	})
}
