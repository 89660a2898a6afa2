package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxProblems bounds the errors that are listed for one file.
const maxProblems = 20

// problems collects what is wrong with a file, so that one run reports several mistakes.
type problems []error

// value is a place in the file. Its node is nil if the key is absent. Its methods
// record any problem and then return the default, so that reading can go on.
type value struct {
	node     *yaml.Node
	path     string
	line     int
	problems *problems
}

// parseDocument returns the top of a file that holds one YAML document.
func parseDocument(text []byte) (value, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var top *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && top == nil:
			return value{}, errors.New("the file is empty; it must list services")
		case errors.Is(err, io.EOF):
			return value{node: top, line: top.Line, problems: &problems{}}, nil
		case err != nil:
			return value{}, fmt.Errorf("not YAML: %s (look there for a tab, a no-break space, a code fence, or a schedule without quotes)",
				strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(document.Content[0]):
		case top != nil:
			return value{}, fmt.Errorf("line %d: a second document; a file holds one scenario", document.Line)
		default:
			top = document.Content[0]
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (v value) given() bool { return v.node != nil }

func (v value) failf(format string, args ...any) {
	if len(*v.problems) >= maxProblems {
		return
	}
	place := fmt.Sprintf("line %d", v.line)
	if v.path != "" {
		place += ": " + v.path
	}
	*v.problems = append(*v.problems, fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...)))
}

func (v value) required() value {
	if !v.given() {
		v.failf("it is required")
	}
	return v
}

func (v value) child(node *yaml.Node, path string, line int) value {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node, path, line, v.problems}
}

// is reports whether the value is given, and of the kind.
func (v value) is(kind yaml.Kind, want string) bool {
	switch {
	case !v.given():
	case isNull(v.node):
		v.failf("it is empty; give %s", want)
	case v.node.Kind != kind:
		v.failf("it must be %s", want)
	default:
		return true
	}
	return false
}

// mapping gives the value under a key.
type mapping func(key string) value

// mapping refuses any key but the known ones.
func (v value) mapping(known ...string) mapping {
	members, lines := map[string]yaml.Node{}, map[string]int{}
	before := len(*v.problems)
	if v.is(yaml.MappingNode, "keys and values, of "+strings.Join(known, ", ")) {
		// The library's check for repeated keys takes quadratic time.
		if keys := len(v.node.Content) / 2; keys > 4*len(known) {
			v.failf("it has %d keys; the keys here are %s", keys, strings.Join(known, ", "))
		} else if err := v.node.Decode(&members); err != nil {
			v.failf("%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " "))
		}
		for pair := range slices.Chunk(v.node.Content, 2) {
			lines[pair[0].Value] = pair[0].Line
		}
	}
	if len(*v.problems) > before {
		// That its keys are missing is no further problem.
		v.problems = &problems{}
	}
	get := func(key string) value {
		path := strings.TrimPrefix(v.path+"."+key, ".")
		node, given := members[key]
		switch {
		case !given:
			return v.child(nil, path, v.line)
		case lines[key] == 0: // it was merged in from an anchor
			return v.child(&node, path, node.Line)
		}
		return v.child(&node, path, lines[key])
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, key) {
			v.child(nil, v.path, get(key).line).failf("unknown key %.60q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
	return get
}

// list takes a key with nothing under it as an empty list.
func (v value) list(most int) (items []value) {
	if !v.given() || isNull(v.node) || !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	if len(v.node.Content) > most {
		v.failf("it has %d entries; the limit is %d", len(v.node.Content), most)
		return nil
	}
	for i, node := range v.node.Content {
		items = append(items, v.child(node, fmt.Sprintf("%s[%d]", v.path, i), node.Line))
	}
	return items
}

// scalar returns the parsed value, or the default.
func scalar[T any](v value, def T, want string, parse func(string) (T, error)) T {
	if !v.is(yaml.ScalarNode, want) {
		return def
	}
	parsed, err := parse(strings.TrimSpace(v.node.Value))
	if err != nil {
		v.failf("%.60q is not %s", v.node.Value, want)
		return def
	}
	return parsed
}

// bounded also keeps the default within the bounds. Messages show those with the unit after them.
func bounded[T int | float64 | time.Duration](v value, def, low, high T, want, unit string, parse func(string) (T, error)) T {
	def = min(max(def, low), high)
	parsed := scalar(v, def, want, parse)
	if parsed >= low && parsed <= high {
		return parsed
	}
	if v.given() {
		v.failf("it is %.60s, but must be from %v%s to %v%s", v.node.Value, low, unit, high, unit)
	}
	return def
}

func (v value) text() string {
	return scalar(v, "", "a value", func(text string) (string, error) {
		if text == "" {
			return "", errors.New("empty")
		}
		return text, nil
	})
}

func (v value) boolean(def bool) bool {
	return scalar(v, def, "true or false", func(text string) (bool, error) { return strconv.ParseBool(strings.ToLower(text)) })
}

func (v value) integer(def, low, high int) int {
	return bounded(v, def, low, high, "a whole number", "", strconv.Atoi)
}

func (v value) number(def, low, high float64) float64 {
	return bounded(v, def, low, high, "a number such as 1500 or 0.5", "", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

func (v value) duration(def, low, high time.Duration) time.Duration {
	return bounded(v, def, low, high, "a duration in ms, s, m or h, such as 200ms or 1h30m", "", time.ParseDuration)
}

// multiple is a duration that is a whole number of units.
func (v value) multiple(unit, def, low, high time.Duration) time.Duration {
	d := v.duration(def, low, high)
	if d%unit != 0 {
		v.failf("it is %v, but must be a multiple of %v", d, unit)
		return def
	}
	return d
}

// plainQuantity leaves out exponents, which can take minutes to parse, and numbers that overflow.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,10}(m|k|M|G|Ki|Mi|Gi)?$`)

// quantity parses a quantity, multiplies it by scale and rounds it.
func quantity(scale float64) func(string) (int, error) {
	return func(text string) (int, error) {
		if !plainQuantity.MatchString(text) {
			return 0, errors.New("not a plain quantity")
		}
		q, err := resource.ParseQuantity(text)
		return int(min(q.AsApproximateFloat64()*scale+0.5, 1e9)), err
	}
}

// cpu is in thousandths of a core.
func (v value) cpu(def, low, high int) int {
	return bounded(v, def, low, high, "an amount of CPU such as 500m or 1.5", "m", quantity(1000))
}

// memory is in MiB.
func (v value) memory(def, low, high int) int {
	return bounded(v, def, low, high, "an amount of memory such as 512Mi or 2Gi", "Mi", quantity(1.0/(1<<20)))
}
