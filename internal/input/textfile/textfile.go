// Package textfile reads the text files that people write: UTF-8, or UTF-16 with a byte order mark.
//
// The text that it returns is valid UTF-8, with no byte order mark and with "\n" line ends.
// Bytes that cannot be decoded become U+FFFD, so that they do no harm in a comment or a title.
// A parser must therefore pass each value that it uses to Check.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// ErrTooLarge is returned for input that passes its limit.
	ErrTooLarge = errors.New("too large")
	// ErrInvalidText is returned for bytes in another encoding. Its message follows the name of what holds them.
	ErrInvalidText = errors.New("is not valid text: save as UTF-8")
)

// Read returns the decoded text of a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadFrom(file, limit)
	if pathErr := (*os.PathError)(nil); err != nil && !errors.As(err, &pathErr) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

// ReadFrom returns the decoded text of a stream of at most limit bytes.
func ReadFrom(r io.Reader, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("%w: the limit is %s", ErrTooLarge, formatSize(limit))
	}
	return decode(raw)
}

// decode takes raw as UTF-8, unless a byte order mark says that it is UTF-16.
func decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	text = bytes.ToValidUTF8(bytes.TrimLeft(text, "\ufeff"), []byte(string(utf8.RuneError)))
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, fmt.Errorf("line %d: a NUL byte %w", 1+bytes.Count(text[:at], []byte("\n")), ErrInvalidText)
	}
	return text, nil
}

// Check returns ErrInvalidText if value, a part of what Read returned, could not be decoded
// in full. The caller adds the line. The error does not quote value, which may be a secret.
func Check(value string) error {
	if strings.ContainsRune(value, utf8.RuneError) {
		return ErrInvalidText
	}
	return nil
}

func formatSize(n int64) string {
	switch {
	case n >= 1<<20 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n >= 1<<10 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
