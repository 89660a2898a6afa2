package kpi

import (
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/internal/input/jsonfile"
	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

// maxQueriesBytes is all that a ConfigMap can hold.
const maxQueriesBytes = 1 << 20

// LoadQueries reads a queries file. See ParseQueries.
func LoadQueries(path string) (Queries, error) {
	text, err := textfile.Read(path, maxQueriesBytes)
	if err != nil {
		return nil, fmt.Errorf("queries file: %w", err)
	}
	queries, err := parseQueries(string(text))
	if err != nil {
		return nil, fmt.Errorf("queries file %s: %w", path, err)
	}
	return queries, nil
}

// ParseQueries reads up to 1 MiB of JSON in this form:
//
//	{"default/p95latency": {"query": "…", "endpoint": "…"}}
//
// Keys may be in any letter case. The error lists every problem with its line.
func ParseQueries(reader io.Reader) (Queries, error) {
	text, err := textfile.ReadFrom(reader, maxQueriesBytes)
	if err != nil {
		return nil, err
	}
	return parseQueries(string(text))
}

func parseQueries(text string) (Queries, error) {
	top, err := jsonfile.Parse(text)
	if err != nil {
		return nil, err
	}
	queries := Queries{}
	var problems *multierror.Error
	for _, entry := range top.Children {
		template, err := parseEntry(entry)
		problems = multierror.Append(problems, err)
		queries[entry.Key] = template
	}
	if err := problems.ErrorOrNil(); err != nil {
		return nil, err
	}
	return queries, nil
}

func parseEntry(entry jsonfile.Value) (template Template, err error) {
	namespace, name, _ := strings.Cut(entry.Key, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return template, entry.Errorf("a key must be a profile's namespace/name, such as default/p95latency")
	}
	if err := entry.Want(jsonfile.Object); err != nil {
		return template, err
	}
	for _, field := range entry.Children {
		switch field.Key {
		case "query":
			template.Query = field.Text
		case "endpoint":
			template.Endpoint = field.Text
		case "description":
			// Nothing reads a description, so any bytes will do.
			field.Text = ""
		default:
			return template, field.Errorf("the key is not query, endpoint or description")
		}
		if err := field.WantText(); err != nil {
			return template, err
		}
		if _, err := template.parse(); err != nil {
			return template, field.Errorf("%w", err)
		}
	}
	return template, nil
}
