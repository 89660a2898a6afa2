package fakelke

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// filterError is a reason in Linode's style, which begins with a capital.
type filterError string

func (e filterError) Error() string { return string(e) }

// predicate tests an item, as JSON.
type predicate func(item gjson.Result) bool

// filter reads the language of the X-Filter header, for a list with these filterable fields.
type filter []string

// applyFilter returns the items that pass an X-Filter header, in the order that it asks for.
func applyFilter[T any](header string, fields filter, items []T) ([]T, error) {
	if header == "" {
		return items, nil
	}
	if !json.Valid([]byte(header)) {
		return nil, filterError("Invalid JSON")
	}
	root := gjson.Parse(header)
	passes, err := fields.parse(root, "")
	if err != nil {
		return nil, err
	}
	order, err := fields.order(root.Map())
	if err != nil {
		return nil, err
	}
	type row struct {
		item T
		json gjson.Result
	}
	var rows []row
	for _, item := range items {
		if encoded := gjson.ParseBytes(success(item).body); passes(encoded) {
			rows = append(rows, row{item, encoded})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return order(a.json, b.json) })
	return mapAll(rows, func(r row) T { return r.item }), nil
}

func (f filter) check(field string) error {
	if !slices.Contains(f, field) {
		return filterError("Cannot filter on " + field)
	}
	return nil
}

func (f filter) order(root map[string]gjson.Result) (func(a, b gjson.Result) int, error) {
	sign, known := map[string]int{"": 1, "asc": 1, "desc": -1}[root["+order"].String()]
	if !known {
		return nil, filterError("+order must be asc or desc")
	}
	by, sorted := root["+order_by"]
	if !sorted {
		return func(_, _ gjson.Result) int { return 0 }, nil
	}
	field := by.String()
	return func(a, b gjson.Result) int { return sign * compare(a.Get(field), b.Get(field)) }, f.check(field)
}

// parse reads an expression, all of whose terms must hold. Field is the one that it stands under, if any.
func (f filter) parse(expression gjson.Result, field string) (predicate, error) {
	if !expression.IsObject() {
		if field == "" {
			return nil, filterError("A filter must be an object")
		}
		return comparison(field, "+eq", expression)
	}
	var terms []predicate
	var err error
	expression.ForEach(func(key, operand gjson.Result) bool {
		var term predicate
		term, err = f.parseTerm(key.Str, operand, field)
		terms = append(terms, term)
		return err == nil
	})
	return all(terms), err
}

func (f filter) parseTerm(key string, operand gjson.Result, field string) (predicate, error) {
	switch {
	case key == "+and" || key == "+or":
		if !operand.IsArray() {
			return nil, filterError(key + " needs a list")
		}
		var terms []predicate
		for _, each := range operand.Array() {
			term, err := f.parse(each, field)
			if err != nil {
				return nil, err
			}
			terms = append(terms, term)
		}
		if key == "+and" {
			return all(terms), nil
		}
		return func(item gjson.Result) bool {
			return slices.ContainsFunc(terms, func(term predicate) bool { return term(item) })
		}, nil
	case field != "":
		return comparison(field, key, operand)
	case key == "+order_by" || key == "+order":
		return all(nil), nil
	}
	if err := f.check(key); err != nil {
		return nil, err
	}
	return f.parse(operand, key)
}

func all(terms []predicate) predicate {
	return func(item gjson.Result) bool {
		return !slices.ContainsFunc(terms, func(term predicate) bool { return !term(item) })
	}
}

// comparison tests one field. A list, such as the tags, passes if one of its values does, or for +neq if none is equal.
func comparison(field, operator string, operand gjson.Result) (predicate, error) {
	if operand.Type == gjson.JSON {
		return nil, filterError(fmt.Sprintf("%s must be compared with a single value", field))
	}
	var holds func(value gjson.Result) bool
	switch operator {
	case "+eq", "+neq":
		holds = func(value gjson.Result) bool { return compare(value, operand) == 0 }
	case "+gt":
		holds = func(value gjson.Result) bool { return compare(value, operand) > 0 }
	case "+gte":
		holds = func(value gjson.Result) bool { return compare(value, operand) >= 0 }
	case "+lt":
		holds = func(value gjson.Result) bool { return compare(value, operand) < 0 }
	case "+lte":
		holds = func(value gjson.Result) bool { return compare(value, operand) <= 0 }
	case "+contains":
		holds = func(value gjson.Result) bool { return strings.Contains(value.String(), operand.String()) }
	default:
		return nil, filterError("Unknown operator " + operator)
	}
	return func(item gjson.Result) bool {
		values := []gjson.Result{item.Get(field)}
		if values[0].IsArray() {
			values = values[0].Array()
		}
		return slices.ContainsFunc(values, holds) != (operator == "+neq")
	}, nil
}

// compare goes by the type of the item's own value, since clients also send numbers as text.
func compare(value, other gjson.Result) int {
	if value.Type == gjson.Number {
		return cmp.Compare(value.Num, other.Float())
	}
	return cmp.Compare(value.String(), other.String())
}
