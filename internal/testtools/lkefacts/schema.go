package lkefacts

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Type is the set of JSON types that a field may have.
type Type uint8

// The JSON types, and Absent for a field that may be left out.
const (
	Bool Type = 1 << iota
	Number
	String
	List
	Object
	Null
	Absent
)

// Schema gives the Type of every field of a JSON object, by its path. In a path,
// "[]" stands for each item of a list and "*" for each key of a map.
type Schema map[string]Type

func (s Schema) with(more Schema) Schema {
	merged := maps.Clone(s)
	maps.Copy(merged, more)
	return merged
}

func (s Schema) withObject(path string, fields Schema) Schema {
	merged := s.with(Schema{path: Object})
	for name, allowed := range fields {
		merged[path+"."+name] = allowed
	}
	return merged
}

func (s Schema) withList(path string, item Schema) Schema {
	return s.with(Schema{path: List}).withObject(path+"[]", item)
}

// Without returns the schema less some paths and all that lies under them.
func (s Schema) Without(paths ...string) Schema {
	rest := maps.Clone(s)
	maps.DeleteFunc(rest, func(field string, _ Type) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			return field == path || strings.HasPrefix(field, path+".") || strings.HasPrefix(field, path+"[]")
		})
	})
	return rest
}

// Check returns an error for each field of a reply that is unknown, missing or of the wrong type.
// The replies must also show every required field between them, so that empty lists prove nothing.
func (s Schema) Check(replies ...string) error {
	c := checker{schema: s.with(Schema{"": Object}), seen: map[string]bool{}}
	for _, reply := range replies {
		var root any
		if err := json.Unmarshal([]byte(reply), &root); err != nil {
			return err
		}
		c.visit("", root)
	}
	for _, path := range slices.Sorted(maps.Keys(s)) {
		if !c.seen[path] && s[path]&Absent == 0 {
			c.fail(path, "is in no reply")
		}
	}
	return errors.Join(c.problems...)
}

type checker struct {
	schema   Schema
	seen     map[string]bool
	problems []error
}

func (c *checker) fail(path, problem string) {
	c.problems = append(c.problems, fmt.Errorf("%q %s", path, problem))
}

func (c *checker) visit(path string, value any) {
	c.seen[path] = true
	got := Null
	switch value := value.(type) {
	case bool:
		got = Bool
	case float64:
		got = Number
	case string:
		got = String
	case []any:
		got = List
		for _, item := range value {
			c.visit(path+"[]", item)
		}
	case map[string]any:
		got = Object
		c.visitFields(strings.TrimPrefix(path+".", "."), value)
	}
	if allowed, known := c.schema[path]; !known {
		c.fail(path, "is not a field that Linode sends")
	} else if allowed&got == 0 {
		c.fail(path, fmt.Sprintf("may not be %#v", value))
	}
}

func (c *checker) visitFields(prefix string, fields map[string]any) {
	_, isMap := c.schema[prefix+"*"]
	for name, value := range fields {
		if isMap {
			name = "*"
		}
		c.visit(prefix+name, value)
	}
	for path, allowed := range c.schema {
		name, under := strings.CutPrefix(path, prefix)
		if _, present := fields[name]; under && name != "" && !strings.ContainsAny(name, ".[*") && !present && allowed&Absent == 0 {
			c.fail(path, "is missing")
		}
	}
}
