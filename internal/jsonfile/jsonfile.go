// Package jsonfile reads JSON that people wrote. Unlike encoding/json it keeps the
// line of every value, and refuses a key that is given twice.
package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const maxDepth = 32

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
	p := parser{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	top, err := p.value("", "", 0)
	if err == nil && top.Kind != Object {
		err = top.Errorf("the file holds %s, not an object", top.Kind)
	}
	return top, err
}

type parser struct {
	text         string
	decoder      *json.Decoder
	offset, line int
}

func (p *parser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	offset := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.offset:offset], "\n")
	p.offset = offset
	if err != nil {
		return nil, fmt.Errorf("line %d: not JSON: %w", p.line, err)
	}
	return token, nil
}

func (p *parser) value(key, path string, depth int) (Value, error) {
	token, err := p.token()
	if err != nil {
		return Value{}, err
	}
	value := Value{Kind: Null, Key: key, Path: path, Line: p.line}
	switch token := token.(type) {
	case string:
		value.Kind, value.Text = String, strings.TrimSpace(token)
	case json.Number:
		value.Kind, value.Text = Number, token.String()
	case bool:
		value.Kind = Bool
	case json.Delim:
		value.Kind = Array
		if token == '{' {
			value.Kind = Object
		}
		err = p.children(&value, depth+1)
	}
	return value, err
}

func (p *parser) children(parent *Value, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: values are nested more than %d deep", parent.Line, maxDepth)
	}
	lines := map[string]int{}
	for p.decoder.More() {
		key, path, err := p.place(parent)
		if err != nil {
			return err
		}
		child, err := p.value(key, path, depth)
		if err != nil {
			return err
		}
		if parent.Kind == Object {
			if line, twice := lines[key]; twice {
				return child.Errorf("it is also given on line %d", line)
			}
			lines[key] = child.Line
		}
		parent.Children = append(parent.Children, child)
	}
	_, err := p.token()
	return err
}

// maxKeyBytes bounds a key, as each is copied into the path of all that lies under it.
const maxKeyBytes = 512

// place reads the key, if there is one, of the parent's next child.
func (p *parser) place(parent *Value) (key, path string, err error) {
	if parent.Kind == Array {
		return "", fmt.Sprintf("%s[%d]", clip(parent.Path), len(parent.Children)), nil
	}
	token, err := p.token()
	if err != nil {
		return "", "", err
	}
	key, _ = token.(string)
	if len(key) > maxKeyBytes {
		return "", "", fmt.Errorf("line %d: a key is longer than %d bytes", p.line, maxKeyBytes)
	}
	key = strings.ToLower(strings.TrimSpace(key))
	if parent.Path == "" {
		return key, key, nil
	}
	return key, clip(parent.Path) + "." + key, nil
}

func clip(path string) string { return path[:min(len(path), maxKeyBytes)] }
