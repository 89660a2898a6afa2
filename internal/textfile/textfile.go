// Package textfile reads the text files that people write, however their editor saved them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// ErrTooLarge is returned for input that passes its limit.
var ErrTooLarge = errors.New("too large")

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
	return Decode(raw)
}

// Decode converts UTF-8, UTF-16 or Windows-1252 to UTF-8 with no byte order mark
// and "\n" line ends. It refuses binary data. The result may share memory with raw.
func Decode(raw []byte) ([]byte, error) {
	text, err := toUTF8(raw)
	if err != nil {
		return nil, err
	}
	text = bytes.TrimLeft(text, "\ufeff")
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, fmt.Errorf("line %d: a NUL byte: this is not a text file", 1+bytes.Count(text[:at], []byte("\n")))
	}
	return text, nil
}

func toUTF8(raw []byte) ([]byte, error) {
	if order := utf16Order(raw); order != nil {
		return fromUTF16(raw, order)
	}
	if utf8.Valid(raw) {
		return raw, nil
	}
	if bytes.HasPrefix(raw, []byte("\ufeff")) {
		return nil, errors.New("the file is marked as UTF-8 but is not: save it as UTF-8")
	}
	return charmap.Windows1252.NewDecoder().Bytes(raw)
}

// utf16Order recognises UTF-16 by its mark, or by the zero half of a first ASCII character.
func utf16Order(raw []byte) binary.ByteOrder {
	switch {
	case len(raw) < 2:
		return nil
	case raw[0] == 0xff && raw[1] == 0xfe, raw[0] != 0 && raw[1] == 0:
		return binary.LittleEndian
	case raw[0] == 0xfe && raw[1] == 0xff, raw[0] == 0 && raw[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(raw []byte, order binary.ByteOrder) ([]byte, error) {
	if len(raw)%2 != 0 {
		return nil, errors.New("the file looks like UTF-16 but ends in half a character: save it as UTF-8")
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return []byte(string(utf16.Decode(units))), nil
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
