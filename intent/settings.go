package intent

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MilliCPU is an amount of CPU in thousandths of a core.
type MilliCPU int64

// String returns the amount as Kubernetes writes it, such as "250m".
func (m MilliCPU) String() string { return strconv.FormatInt(int64(m), 10) + "m" }

// Setting names a knob that an actuator adds beside replicas and CPU.
type Setting string

// Settings is everything that a plan can change. It is comparable, and two
// predicted states of one workload are the same state if their Settings are equal.
type Settings struct {
	// Replicas are those of the workload's spec, less any that admission refuses to create.
	Replicas int32
	// CPU is the request of the planned container, or 0 if it has none.
	CPU MilliCPU
	// custom holds quoted names and values in turn, sorted by name. A map would not be comparable.
	custom string
}

// Get returns a custom setting, or "" if it is not set.
func (s Settings) Get(name Setting) string {
	for each, value := range s.Custom() {
		if each == name {
			return value
		}
	}
	return ""
}

// With returns a copy in which a custom setting has the value. An empty value unsets it.
func (s Settings) With(name Setting, value string) Settings {
	all := maps.Collect(s.Custom())
	all[name] = value
	var encoded []byte
	for _, each := range slices.Sorted(maps.Keys(all)) {
		if all[each] != "" {
			encoded = strconv.AppendQuote(strconv.AppendQuote(encoded, string(each)), all[each])
		}
	}
	s.custom = string(encoded)
	return s
}

// Custom yields the custom settings in order of name.
func (s Settings) Custom() iter.Seq2[Setting, string] {
	return func(yield func(Setting, string) bool) {
		for rest := s.custom; rest != ""; {
			var name, value string
			name, rest = cutQuoted(rest)
			value, rest = cutQuoted(rest)
			if !yield(Setting(name), value) {
				return
			}
		}
	}
}

// cutQuoted undoes one strconv.AppendQuote. With is the only writer, so it cannot fail.
func cutQuoted(encoded string) (text, rest string) {
	quoted, _ := strconv.QuotedPrefix(encoded)
	text, _ = strconv.Unquote(quoted)
	return text, encoded[len(quoted):]
}

// String lists the settings, as in "replicas=3 cpu=500m cache=large".
func (s Settings) String() string {
	parts := []string{"replicas=" + strconv.Itoa(int(s.Replicas)), "cpu=" + s.CPU.String()}
	for name, value := range s.Custom() {
		parts = append(parts, string(name)+"="+value)
	}
	return strings.Join(parts, " ")
}
