package autoscaler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-go/trimtab/fake"
)

// TestStories plays the files in testdata/stories. A line is a command, its words and
// its key=value settings; story_setup_test.go and story_expect_test.go have the commands.
// A line that begins with "== " begins a story of its own in a fresh world.
//
// Scans are 15 seconds apart, and a machine is usable three minutes after its order.
// Pods start at once, and take their whole grace period to stop.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/stories/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		lines := strings.Split(string(data), "\n")
		for i, line := range lines {
			if title, begins := strings.CutPrefix(line, "== "); begins {
				t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+title, func(t *testing.T) {
					t.Parallel()
					play(t, file, lines, i+1)
				})
			}
		}
	}
}

type story struct {
	*world
	deployments map[string]*appsv1.Deployment
	// each runs before every scan.
	each []func()
	// mend ends the API server's faults.
	mend []func()
	// since is what the counters stood at when the story last said "mark".
	since map[string]int
}

func play(t *testing.T, file string, lines []string, first int) {
	s := &story{
		world:       newWorld(t, fake.ClusterOptions{PodShutdown: time.Hour}),
		deployments: map[string]*appsv1.Deployment{},
	}
	at, expectations := first, 0
	defer func() {
		if t.Failed() {
			t.Logf("at %s:%d, %s: %s", file, at+1, s.stamp(), lines[at])
		}
	}()
	for ; at < len(lines) && !strings.HasPrefix(lines[at], "== "); at++ {
		text, _, _ := strings.Cut(lines[at], "#")
		l := parseLine(t, text)
		if len(l.words) == 0 {
			continue
		}
		commands := setups
		if l.words[0] == "expect" {
			commands, l.words = expects, l.words[1:]
			expectations++
		}
		command := commands[l.words[0]]
		require.NotNil(t, command, "no such command")
		l.words = l.words[1:]
		if command(s, l); t.Failed() {
			return
		}
		require.Empty(t, l.settings, "settings that the command does not know")
	}
	at--
	require.Positive(t, expectations, "the story expects nothing")
}

// line is a command's words and settings. Reading a setting takes it out.
type line struct {
	t        *testing.T
	words    []string
	settings map[string]string
}

var token = regexp.MustCompile(`"[^"]*"|\S+`)

func parseLine(t *testing.T, text string) *line {
	l := &line{t: t, settings: map[string]string{}}
	for _, word := range token.FindAllString(text, -1) {
		if key, value, isSetting := strings.Cut(word, "="); isSetting && word[0] != '"' {
			l.settings[key] = value
		} else {
			l.words = append(l.words, strings.Trim(word, `"`))
		}
	}
	return l
}

func (l *line) text(key, otherwise string) string {
	value, set := l.settings[key]
	if delete(l.settings, key); !set {
		return otherwise
	}
	return value
}

// with calls use if the setting is there.
func (l *line) with(key string, use func(value string)) {
	if value := l.text(key, ""); value != "" {
		use(value)
	}
}

func (l *line) list(key string) []string {
	return strings.FieldsFunc(l.text(key, ""), func(r rune) bool { return r == ',' })
}

func (l *line) number(key string, otherwise float64) float64 {
	return l.parseNumber(l.text(key, fmt.Sprint(otherwise)))
}

func (l *line) int(key string, otherwise int) int { return int(l.number(key, float64(otherwise))) }

func (l *line) parseNumber(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	require.NoError(l.t, err)
	return number
}

func (l *line) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(l.t, err)
	return d
}

// each takes out every setting.
func (l *line) each(use func(key, value string)) {
	for key := range l.settings {
		use(key, l.text(key, ""))
	}
}

// linodeType spells out names such as standard-2.
func linodeType(short string) string {
	if strings.HasPrefix(short, "highmem") {
		return "g7-" + short
	}
	return "g6-" + short
}
