package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// output is a file that is opened before the run, so that a bad path fails at once,
// but emptied only by the first write, so that a failed run leaves the old one.
type output struct {
	*bufio.Writer
	file             *os.File
	created, written bool
}

func openOutput(flagName, path string) (*output, error) {
	_, err := os.Lstat(path)
	o := &output{created: errors.Is(err, fs.ErrNotExist)}
	if o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644); err != nil {
		return nil, fmt.Errorf("--%s: %w", flagName, err)
	}
	o.Writer = bufio.NewWriter(writerFunc(o.write))
	return o, nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (o *output) write(data []byte) (int, error) {
	if !o.written {
		o.written = true
		if info, err := o.file.Stat(); err == nil && info.Mode().IsRegular() {
			if err := o.file.Truncate(0); err != nil {
				return 0, err
			}
		}
	}
	return o.file.Write(data)
}

// finish closes the file and adds any failure to *err.
func (o *output) finish(err *error) {
	if closing := errors.Join(o.Flush(), o.file.Close()); *err == nil {
		*err = closing
	}
	if o.created && !o.written {
		*err = errors.Join(*err, os.Remove(o.file.Name()))
	}
}
