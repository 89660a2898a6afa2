package lke

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

// This file has its own INI reader because the libraries stop at the first error, lose
// line numbers, and quote the faulty line, which may hold the token.

// iniLine is a section header, a key with its value, or neither.
type iniLine struct {
	header              bool
	section, subsection string
	key, value          string
}

var headerPattern = regexp.MustCompile(`^\[[\s\pZ]*([^\s\pZ\[\]]+)[\s\pZ]*([^\[\]]*?)[\s\pZ]*\]$`)

// parseINILine folds names to lower case. Its errors never quote the line.
func parseINILine(raw string) (iniLine, error) {
	raw = strings.TrimFunc(raw, isBlank)
	if raw == "" || raw[0] == ';' || raw[0] == '#' {
		return iniLine{}, nil
	}
	if raw[0] == '[' {
		// A space before the quote keeps [nodegroup"type"] in two words.
		text, err := unquote(strings.Replace(raw, `"`, ` "`, 1))
		if errors.Is(err, textfile.ErrInvalidText) {
			return iniLine{header: true}, fmt.Errorf("the section header %w", err)
		}
		match := headerPattern.FindStringSubmatch(strings.ToLower(text))
		if err != nil || match == nil {
			return iniLine{header: true}, errors.New(`a section header must look like [global] or [nodegroup "g6-standard-2"]`)
		}
		return iniLine{header: true, section: match[1], subsection: match[2]}, nil
	}
	key, value, found := strings.Cut(raw, "=")
	key = strings.ToLower(strings.TrimFunc(key, isBlank))
	if !found || key == "" {
		return iniLine{}, errors.New("expected key = value")
	}
	if err := textfile.Check(key); err != nil {
		return iniLine{}, fmt.Errorf("the key %w", err)
	}
	value, err := unquote(value)
	return iniLine{key: key, value: value}, err
}

// unquote drops quotes, a trailing comment and the space round what is left,
// which must be valid text.
func unquote(text string) (string, error) {
	var out strings.Builder
	var quote rune
scan:
	for _, r := range text {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			out.WriteRune(r)
		case r == '"' || r == '\'':
			quote = r
		case r == ';' || r == '#':
			break scan
		default:
			out.WriteRune(r)
		}
	}
	if quote != 0 {
		return "", errors.New("a quote is not closed")
	}
	return strings.TrimFunc(out.String(), isBlank), textfile.Check(out.String())
}

// isBlank includes the invisible characters that come with pasted or concatenated text.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }
