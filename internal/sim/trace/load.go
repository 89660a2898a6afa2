package trace

import (
	"fmt"
	"path/filepath"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

// Load reads a trace from a file. column, if not empty, chooses the rate among its columns or series.
func Load(path, column string) (Trace, error) {
	text, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return Trace{}, err
	}
	t, err := parse(string(text), column)
	if err != nil {
		return Trace{}, fmt.Errorf("%s: %w", path, err)
	}
	t.Name = filepath.Base(path)
	return t, nil
}
