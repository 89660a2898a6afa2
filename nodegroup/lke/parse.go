package lke

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	maxConfigSize = 1 << 20
	// maxProblems bounds the error message, in case the file is not a cloud-config at all.
	maxProblems = 50
	tokenEnv    = "LINODE_TOKEN"
)

// LoadConfig reads a cloud-config file of up to 1 MiB. A relative linode-token-file
// is taken from the file's directory. See ParseConfig.
func LoadConfig(path string) (Config, error) {
	text, err := textfile.Read(path, maxConfigSize)
	if err != nil {
		return Config{}, fmt.Errorf("cloud-config: %w", err)
	}
	return parseConfig(string(text), path, filepath.Dir(path))
}

// ParseConfig reads a cloud-config in the INI form of the cluster-autoscaler's Linode
// provider. If it names no token, $LINODE_TOKEN is used. The error lists every problem,
// one a line, with its line number and key. ParseConfig makes no request.
func ParseConfig(data []byte) (Config, error) {
	text, err := textfile.ReadFrom(bytes.NewReader(data), maxConfigSize)
	if err != nil {
		return Config{}, fmt.Errorf("cloud-config: %w", err)
	}
	return parseConfig(string(text), "cloud-config", "")
}

type problem struct {
	// line is 0 for what the whole file lacks.
	line int
	text string
}

type parser struct {
	global   globalSection
	groups   map[string]*groupSection
	pools    map[int]*poolSection
	problems []problem
}

func parseConfig(text, source, dir string) (Config, error) {
	p := &parser{groups: map[string]*groupSection{}, pools: map[int]*poolSection{}}
	p.read(text)
	config := p.resolve(dir)
	if len(p.problems) > 0 {
		return Config{}, p.failure(source)
	}
	return config, nil
}

// quotable matches the names that an error may quote. A Linode token is too long to match.
var quotable = regexp.MustCompile(`^[a-z][a-z0-9._-]{0,47}$`)

func (p *parser) report(line int, name string, err error) {
	text := err.Error()
	if quotable.MatchString(name) {
		text = name + ": " + text
	}
	p.problems = append(p.problems, problem{line, text})
}

func (p *parser) read(text string) {
	var current section
	number := 0
	for raw := range strings.SplitSeq(text, "\n") {
		number++
		entry, err := parseINILine(raw)
		switch {
		case entry.header && err == nil:
			current, err = p.open(number, entry)
		case entry.header:
			current = skippedSection{}
		case err != nil || entry.key == "":
		case current == nil:
			err = errors.New("comes before any section: put [global] above it")
		default:
			err = current.set(number, entry)
		}
		if err != nil {
			p.report(number, cmp.Or(entry.key, entry.section), err)
		}
	}
}

func (p *parser) open(line int, header iniLine) (section, error) {
	switch {
	case header.section == "global" && header.subsection == "":
		return &p.global, nil
	case header.section == "pool":
		return p.openPool(header.subsection)
	case header.section != "nodegroup":
		return skippedSection{}, errors.New(`unknown section: expected [global], [nodegroup "TYPE"] or [pool "ID"]`)
	case !quotable.MatchString(header.subsection):
		return skippedSection{}, errors.New(`needs a Linode type or a name, as in [nodegroup "g6-standard-2"]`)
	}
	group := cmp.Or(p.groups[header.subsection], &groupSection{})
	p.groups[header.subsection], group.headers = group, append(group.headers, line)
	return group, nil
}

func (p *parser) openPool(name string) (section, error) {
	id, err := parseNumber(name, 1)
	if err != nil {
		return skippedSection{}, errors.New(`needs a pool's number, as in [pool "123456"]`)
	}
	p.pools[id] = cmp.Or(p.pools[id], &poolSection{})
	return p.pools[id], nil
}

func (p *parser) resolve(dir string) Config {
	global := &p.global
	if !global.clusterID.given {
		p.report(0, "lke-cluster-id", errors.New("is required in [global]"))
	}
	minSize := global.minSize.or(setting[int]{value: defaultMinSize, key: "the default"})
	maxSize := global.maxSize.or(setting[int]{value: defaultMaxSize, key: "the default"})
	config := Config{
		ClusterID:      global.clusterID.value,
		DefaultLimits:  p.limits(minSize, maxSize),
		ExcludedPools:  global.excluded,
		OnlyOwnedPools: global.onlyOwned.value,
		PoolTag:        global.poolTag.value,
		Groups:         map[string]GroupConfig{},
		AdoptedPools:   global.adopted,
		AdoptAllPools:  global.adoptAll,
		Pools:          map[int]PoolConfig{},
	}
	config.Token, config.tokenOrigin = p.token(dir)
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		group := p.groups[name]
		group.config.Limits = p.limits(group.minSize.or(minSize), group.maxSize.or(maxSize))
		group.config.FirewallID = group.firewall.value
		group.config.Type = group.linodeType.value
		if err := checkGroupName(name); err != nil && cmp.Or(group.config.Type, name) != name {
			p.report(group.headers[0], "nodegroup", err)
		}
		if len(group.headers) > 1 {
			config.mergeWarnings = append(config.mergeWarnings, mergeWarning(name, cmp.Or(group.config.Type, name), group.headers))
		}
		config.Groups[name] = group.config
	}
	for id, section := range p.pools {
		least := section.minSize.or(setting[int]{value: 1, key: "the default"})
		most := section.maxSize.or(setting[int]{value: defaultMaxPoolSize, key: "the default"})
		config.Pools[id] = PoolConfig{Limits: p.limits(least, most)}
	}
	return config.withDefaults()
}

func (p *parser) limits(least, most setting[int]) nodegroup.Limits {
	if least.key != "" && most.key != "" && least.value > most.value {
		p.report(max(least.line, most.line), "", fmt.Errorf("the minimum of %d (%s) is above the maximum of %d (%s)", least.value, least.key, most.value, most.key))
	}
	return nodegroup.Limits{Min: least.value, Max: most.value}
}

func (p *parser) token(dir string) (source pool.TokenSource, origin string) {
	inline, file := p.global.token, p.global.tokenFile
	var line int
	var key string
	switch {
	case inline.given && file.given:
		p.report(file.line, file.key, fmt.Errorf("conflicts with linode-token on line %d: give only one", inline.line))
		return nil, ""
	case inline.given:
		source, line, key = pool.StaticToken(inline.value), inline.line, inline.key
	case file.given:
		path := file.value
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		source, origin, line, key = pool.TokenFile(path), ", from the file "+path, file.line, file.key
	case os.Getenv(tokenEnv) != "":
		source, origin = pool.StaticToken(os.Getenv(tokenEnv)), ", from "+tokenEnv
	default:
		p.report(0, "linode-token", errors.New("is required in [global], unless linode-token-file or "+tokenEnv+" is set"))
		return nil, ""
	}
	if _, err := source(); err != nil {
		if pathErr := (*os.PathError)(nil); errors.As(err, &pathErr) {
			// The path is left out, in case it is the token itself under the wrong key.
			err = fmt.Errorf("cannot be read: %w", pathErr.Err)
		}
		if key == "" {
			err = fmt.Errorf("%s: %w", tokenEnv, err)
		}
		p.report(line, key, err)
	}
	return source, origin
}

func (p *parser) failure(source string) error {
	slices.SortStableFunc(p.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, problem := range p.problems[:min(len(p.problems), maxProblems)] {
		place := source
		if problem.line > 0 {
			place = fmt.Sprintf("%s:%d", source, problem.line)
		}
		errs = append(errs, fmt.Errorf("%s: %s", place, problem.text))
	}
	if more := len(p.problems) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more problems", source, more))
	}
	return joinErrors(errs, "\n")
}
