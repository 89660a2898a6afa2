// Package promql fills names into PromQL so that they stay text, and reads the addresses of Prometheus servers.
package promql

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Template is a query with places for names. The zero Template is the empty query.
type Template struct {
	slots []slot
	tail  string
}

// slot is a place for an argument, with the text before it.
type slot struct {
	before string
	arg    int
	place
}

// place is where in a query some text stands, which decides how it must be escaped.
type place struct {
	// quote opened the string round it, and is 0 outside strings.
	quote byte
	// pattern is true in the string of a =~ or !~ matcher.
	pattern bool
}

// Literal returns a Template that always expands to query.
func Literal(query string) Template { return Template{tail: query} }

// Parse reads a query in which %s stands for the next of the arguments, %[n]s for
// the nth and %% for a percent sign. A query that counts on their order must take
// them all, since one that is left out would shift the rest.
func Parse(query string, args int) (Template, error) {
	var (
		template Template
		text     strings.Builder
		lexer    lexer
		next     int
		numbered bool
	)
	for rest := query; rest != ""; {
		verb := verbs.FindStringSubmatch(rest)
		if verb == nil || verb[0] == "%%" {
			if rest[0] >= utf8.RuneSelf && lexer.quote == 0 && !lexer.comment {
				// Text that was copied from a web page brings no-break spaces and curly quotes.
				r, _ := utf8.DecodeRuneInString(rest)
				return Template{}, fmt.Errorf("%#U cannot stand outside a string", r)
			}
			lexer.read(rest[0])
			text.WriteByte(rest[0])
			rest = rest[1:]
			if verb != nil {
				rest = rest[1:]
			}
			continue
		}
		if verb[2] != "s" {
			return Template{}, fmt.Errorf("%s is not %%s; write %%%% for a percent sign", verb[0])
		}
		if verb[1] != "" {
			n, err := strconv.Atoi(verb[1])
			if err != nil || n < 1 || n > args {
				return Template{}, fmt.Errorf("%s is not between %%[1]s and %%[%d]s", verb[0], args)
			}
			next, numbered = n-1, true
		}
		if lexer.escaped {
			return Template{}, fmt.Errorf("%s follows a backslash", verb[0])
		}
		template.slots = append(template.slots, slot{before: text.String(), arg: next, place: lexer.place})
		text.Reset()
		next++
		rest = rest[len(verb[0]):]
	}
	template.tail = text.String()
	tooMany := slices.ContainsFunc(template.slots, func(s slot) bool { return s.arg >= args })
	switch {
	case lexer.quote != 0:
		return Template{}, fmt.Errorf("a string that opens with %c never closes", lexer.quote)
	case tooMany || !numbered && next != 0 && next != args:
		return Template{}, fmt.Errorf("it holds %d of %%s, not %d; %%[1]s picks a name by number", len(template.slots), args)
	}
	return template, nil
}

var (
	verbs = regexp.MustCompile(`^%(?:%|(?:\[(\d+)\])?([a-zA-Z]))`)
	word  = regexp.MustCompile(`^\w+$`)
)

// lexer follows PromQL's strings and comments.
type lexer struct {
	place
	escaped, comment bool
	last             byte
}

func (l *lexer) read(c byte) {
	switch {
	case l.comment:
		l.comment = c != '\n'
	case l.escaped:
		l.escaped = false
	case l.quote == 0 && (c == '"' || c == '\'' || c == '`'):
		l.place = place{quote: c, pattern: l.last == '~'}
	case l.quote == 0 && c == '#':
		l.comment = true
	case l.quote == 0 && c > ' ':
		l.last = c
	case l.quote == 0:
	case c == l.quote:
		l.place, l.last = place{}, c
	case c == '\\' && l.quote != '`':
		l.escaped = true
	}
}

// Arg is what fills a place in a Template.
type Arg struct {
	name string
	// anyOf holds the alternatives of a regular expression, if isPattern.
	anyOf     []string
	isPattern bool
}

// Name returns an Arg that matches the name and nothing else.
func Name(name string) Arg { return Arg{name: name} }

// AnyOf returns an Arg that is a regular expression for exactly these names. It keeps the slice.
func AnyOf(names []string) Arg { return Arg{anyOf: names, isPattern: true} }

// Expand fills in as many arguments as Parse was told of.
func (t Template) Expand(args ...Arg) (string, error) {
	if len(t.slots) == 0 {
		return t.tail, nil
	}
	size := len(t.tail)
	for _, s := range t.slots {
		size += len(s.before) + len(args[s.arg].name)
		for _, name := range args[s.arg].anyOf {
			size += len(name) + len("|")
		}
	}
	var query strings.Builder
	query.Grow(size)
	for _, s := range t.slots {
		query.WriteString(s.before)
		if err := s.write(&query, args[s.arg]); err != nil {
			return "", err
		}
	}
	query.WriteString(t.tail)
	return query.String(), nil
}

func (p place) write(query *strings.Builder, arg Arg) error {
	names := arg.anyOf
	if !arg.isPattern {
		names = []string{arg.name}
	}
	if p.quote == 0 && len(names) != 1 {
		return fmt.Errorf("%q cannot enter the query: %w", strings.Join(names, "|"), errOutsideQuotes)
	}
	for i, name := range names {
		text := name
		if p.pattern || arg.isPattern {
			text = regexp.QuoteMeta(text)
		}
		text, err := p.escape(text)
		if err != nil {
			return fmt.Errorf("%q cannot enter the query: %w", name, err)
		}
		if i > 0 {
			query.WriteByte('|')
		}
		query.WriteString(text)
	}
	return nil
}

var errOutsideQuotes = errors.New("its place is outside quotes")

func (p place) escape(text string) (string, error) {
	switch {
	case p.quote == 0 && !word.MatchString(text):
		return "", errOutsideQuotes
	case p.quote == '`' && strings.Contains(text, "`"):
		return "", errors.New("its place is between backticks")
	case p.quote == 0 || p.quote == '`' || !needsEscape(text):
		return text, nil
	}
	quoted := strconv.Quote(text)
	text = quoted[1 : len(quoted)-1]
	if p.quote == '\'' {
		// PromQL, like Go, lets a string escape only its own kind of quote.
		text = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(text)
	}
	return text, nil
}

// needsEscape goes by bytes, since it reads the name of every pod on every pass.
func needsEscape(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\'' || c == '\\' {
			return true
		}
	}
	return false
}
