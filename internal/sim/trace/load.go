package trace

import (
	"fmt"
	"os"
	"path/filepath"
)

// Load reads a trace from a file.
func Load(path string) (Trace, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Trace{}, err
	}
	t, err := parse(string(text))
	if err != nil {
		return Trace{}, fmt.Errorf("%s: %w", path, err)
	}
	t.Name = filepath.Base(path)
	return t, nil
}
