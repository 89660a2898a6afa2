package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// traceFile appends to a file. Before that would pass its limit, it becomes PATH.1 in place of the
// last one. A Write is never split. It is not safe for concurrent use.
type traceFile struct {
	*os.File
	// limit is in bytes, or 0 for none.
	limit int64
}

// openTrace keeps what earlier runs wrote.
func openTrace(path string, limit int64) (*traceFile, error) {
	file, err := openToAppend(path)
	if err != nil {
		return nil, fmt.Errorf("--trace-file: %w", err)
	}
	// A pipe, or a link such as /dev/stdout, is not ours to rename.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		limit = 0
	}
	return &traceFile{file, limit}, nil
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (t *traceFile) Write(line []byte) (int, error) {
	if t.limit > 0 {
		if err := t.makeRoom(int64(len(line))); err != nil {
			return 0, fmt.Errorf("cannot rotate the trace file: %w", err)
		}
	}
	return t.File.Write(line)
}

func (t *traceFile) makeRoom(bytes int64) error {
	info, err := t.Stat()
	if err != nil || info.Size() == 0 || info.Size()+bytes <= t.limit {
		return err
	}
	if err := os.Rename(t.Name(), t.Name()+".1"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := openToAppend(t.Name())
	if err != nil {
		return err
	}
	full := t.File
	t.File = next
	return full.Close()
}

// fileSizeFlag is in bytes.
type fileSizeFlag int64

func (s *fileSizeFlag) String() string { return (*memoryFlag)(s).String() }

func (s *fileSizeFlag) Set(text string) error {
	// 100 and 100m, slips for 100Mi, are far below the least.
	const least, most = 64 << 10, 1 << 50
	quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
	if bytes := quantity.AsApproximateFloat64(); err != nil || bytes != 0 && bytes < least || bytes > most {
		return errors.New("it must be a size of 64Ki or more, such as 100Mi, or 0 for no limit")
	}
	*s = fileSizeFlag(quantity.Value())
	return nil
}
