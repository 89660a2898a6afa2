// Package idoconfig reads the JSON configuration of Intel's Intent Driven Orchestration.
package idoconfig

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/trimtab-go/trimtab/internal/input/jsonfile"
	"github.com/trimtab-go/trimtab/internal/input/promql"
	"github.com/trimtab-go/trimtab/internal/input/textfile"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	maxBytes    = 1 << 20
	maxInterval = 24 * time.Hour
)

// Config is the part of the file that has a meaning here. What the file leaves out is zero.
type Config struct {
	Interval    time.Duration
	Telemetry   kpi.Telemetry
	QueriesFile string
	// Ignored lists the other keys. Their values are dropped, as they may hold passwords.
	Ignored []string
}

// Load reads a file of up to 1 MiB. The error lists every problem with its line.
func Load(path string) (Config, error) {
	text, err := textfile.Read(path, maxBytes)
	if err != nil {
		return Config{}, fmt.Errorf("configuration: %w", err)
	}
	config, err := parse(string(text))
	if err != nil {
		return Config{}, fmt.Errorf("configuration %s: %w", path, err)
	}
	return config, nil
}

func parse(text string) (config Config, err error) {
	top, err := jsonfile.Parse(text)
	if err != nil {
		return Config{}, err
	}
	if err := readEach(top, jsonfile.Object, config.read); err != nil {
		return Config{}, err
	}
	return config, nil
}

func readEach(parent jsonfile.Value, kind jsonfile.Kind, read func(jsonfile.Value) error) error {
	if err := parent.Want(kind); err != nil {
		return err
	}
	var problems *multierror.Error
	for _, child := range parent.Children {
		problems = multierror.Append(problems, read(child))
	}
	return problems.ErrorOrNil()
}

func (c *Config) read(value jsonfile.Value) error {
	switch value.Path {
	case "controller", "monitor", "monitor.profile":
		return readEach(value, jsonfile.Object, c.read)
	case "controller.metrics":
		return readEach(value, jsonfile.Array, c.readMetric)
	case "controller.controller_timeout":
		return c.readInterval(value)
	case "controller.telemetry_endpoint":
		if err := value.WantText(); err != nil {
			return err
		}
		if _, err := promql.Endpoint(value.Text); err != nil {
			return value.Errorf("%w", err)
		}
		c.Telemetry.Endpoint = value.Text
	case "controller.host_field":
		c.Telemetry.HostLabel = value.Text
	case "monitor.profile.queries":
		c.QueriesFile = value.Text
	default:
		c.Ignored = append(c.Ignored, value.Path)
		return nil
	}
	return value.WantText()
}

// readInterval also takes a number in quotes, as templating tools write it.
func (c *Config) readInterval(value jsonfile.Value) error {
	if value.Kind == jsonfile.Null {
		return nil
	}
	if err := textfile.Check(value.Text); err != nil {
		return value.Errorf("it %w", err)
	}
	seconds, err := strconv.ParseFloat(value.Text, 64)
	if inRange := seconds >= 1 && seconds <= maxInterval.Seconds(); err != nil || !inRange {
		return value.Errorf("it must be a number of seconds from 1 to %.0f", maxInterval.Seconds())
	}
	c.Interval = time.Duration(seconds * float64(time.Second))
	return nil
}

func (c *Config) readMetric(metric jsonfile.Value) error {
	var name, query string
	err := readEach(metric, jsonfile.Object, func(field jsonfile.Value) error {
		switch field.Key {
		case "name":
			name = field.Text
		case "query":
			query = field.Text
			if err := field.WantText(); err != nil {
				return err
			}
			if _, err := promql.Parse(query, 1); err != nil {
				return field.Errorf("%w", err)
			}
		default:
			c.Ignored = append(c.Ignored, field.Path)
			return nil
		}
		return field.WantText()
	})
	switch {
	case err != nil:
		return err
	case name == "" || query == "":
		return metric.Errorf("a metric needs a name and a query")
	case c.Telemetry.Queries[name] != "":
		return metric.Errorf("an earlier metric is also named %q", name)
	}
	if c.Telemetry.Queries == nil {
		c.Telemetry.Queries = map[string]string{}
	}
	c.Telemetry.Queries[name] = query
	return nil
}
