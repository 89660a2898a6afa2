// Package jsonfile reads JSON that people wrote, so that an error can name its line.
// encoding/json checks the syntax and gjson parses. This package adds the line and the path of
// each value, folds keys to lower case, and refuses a key that is given twice.
package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const (
	maxDepth = 32
	// maxKeyBytes bounds a key, because it is copied into the path of every value under it.
	maxKeyBytes = 512
)

// Kind is the type of a JSON value, in the words of an error message.
type Kind string

// The kinds of value.
const (
	Object Kind = "an object"
	Array  Kind = "a list"
	String Kind = "a string"
	Number Kind = "a number"
	Bool   Kind = "true or false"
	Null   Kind = "null"
)

// Value is a JSON value and where it stands.
type Value struct {
	Kind Kind
	// Key is its key in an object, in lower case and without spaces round it.
	Key string
	// Path leads to it from the top, as in "controller.metrics[1].name".
	Path string
	Line int
	// Text is a string without spaces round it, or a number as written.
	Text string
	// Children are the members of an object or the items of an array, in order.
	Children []Value
}

// Errorf returns an error that names the value's line and path.
func (v Value) Errorf(format string, args ...any) error {
	if v.Path == "" {
		return fmt.Errorf("line %d: %w", v.Line, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("line %d: %q: %w", v.Line, v.Path, fmt.Errorf(format, args...))
}

// Want returns an error unless the value is of that kind, or null, which reads as empty.
func (v Value) Want(kind Kind) error {
	if v.Kind != kind && v.Kind != Null {
		return v.Errorf("it is %s, not %s", v.Kind, kind)
	}
	return nil
}

// WantText is Want(String) for a string that will be used, which must also be valid text.
func (v Value) WantText() error {
	if err := textfile.Check(v.Text); err != nil {
		return v.Errorf("it %w", err)
	}
	return v.Want(String)
}

// Parse reads text that holds one object.
func Parse(text string) (Value, error) {
	if strings.TrimSpace(text) == "" {
		return Value{}, errors.New("the file is empty; it must hold a JSON object")
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); errors.As(err, &syntax) {
		before := text[:min(max(int(syntax.Offset)-1, 0), len(text))]
		return Value{}, fmt.Errorf("line %d: not JSON: %w", 1+strings.Count(before, "\n"), err)
	}
	top, err := (&locator{text: text, line: 1}).locate(gjson.Parse(text), "", "", 0)
	if err == nil && top.Kind != Object {
		err = top.Errorf("the file holds %s, not an object", top.Kind)
	}
	return top, err
}

// locator gives parsed values their lines and paths. It must see them in the file's order.
type locator struct {
	text         string
	offset, line int
}

func (l *locator) lineOf(parsed gjson.Result) int {
	l.line += strings.Count(l.text[l.offset:parsed.Index], "\n")
	l.offset = parsed.Index
	return l.line
}

func (l *locator) locate(parsed gjson.Result, key, path string, depth int) (value Value, err error) {
	value = Value{Kind: Null, Key: key, Path: path, Line: l.lineOf(parsed)}
	switch {
	case parsed.Type == gjson.String:
		value.Kind, value.Text = String, strings.TrimSpace(parsed.Str)
	case parsed.Type == gjson.Number:
		value.Kind, value.Text = Number, parsed.Raw
	case parsed.IsBool():
		value.Kind = Bool
	case parsed.Type == gjson.JSON && depth == maxDepth:
		err = fmt.Errorf("line %d: values are nested more than %d deep", value.Line, maxDepth)
	case parsed.IsArray():
		value.Kind = Array
		value.Children, err = l.items(parsed, clip(path), depth+1)
	case parsed.IsObject():
		value.Kind = Object
		value.Children, err = l.members(parsed, clip(path), depth+1)
	}
	return value, err
}

func (l *locator) items(array gjson.Result, path string, depth int) (items []Value, err error) {
	for _, parsed := range array.ForEach {
		item, err := l.locate(parsed, "", fmt.Sprintf("%s[%d]", path, len(items)), depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (l *locator) members(object gjson.Result, path string, depth int) (members []Value, err error) {
	if path != "" {
		path += "."
	}
	lines := map[string]int{}
	for name, parsed := range object.ForEach {
		if len(name.Str) > maxKeyBytes {
			return nil, fmt.Errorf("line %d: a key is longer than %d bytes", l.lineOf(name), maxKeyBytes)
		}
		if err := textfile.Check(name.Str); err != nil {
			return nil, fmt.Errorf("line %d: the key %q %w", l.lineOf(name), name.Str, err)
		}
		key := strings.ToLower(strings.TrimSpace(name.Str))
		member, err := l.locate(parsed, key, path+key, depth)
		if err != nil {
			return nil, err
		}
		if line, twice := lines[key]; twice {
			return nil, member.Errorf("it is also given on line %d", line)
		}
		lines[key] = member.Line
		members = append(members, member)
	}
	return members, nil
}

func clip(path string) string { return path[:min(len(path), maxKeyBytes)] }
