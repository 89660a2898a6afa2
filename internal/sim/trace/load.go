package trace

import (
	"fmt"
	"path/filepath"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

// Load reads a trace from a file.
func Load(path string) (Trace, error) {
	text, err := textfile.Read(path, MaxBytes)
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
