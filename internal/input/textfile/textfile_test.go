package textfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func asUTF16(text string, order binary.AppendByteOrder) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const want = "a = café\nb = €\n"
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	for name, raw := range map[string]string{
		"plain":    want,
		"BOM":      "\ufeff" + want,
		"two BOMs": "\ufeff\ufeff" + want,
		"CRLF":     crlf,
		"CR":       strings.ReplaceAll(want, "\n", "\r"),
		"UTF-16LE": asUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE": asUTF16("\ufeff"+crlf, binary.BigEndian),
	} {
		got, err := decode([]byte(raw))
		require.NoError(t, err, name)
		require.Equal(t, want, string(got), name)
		require.NoError(t, Check(string(got)), name)
	}
}

func TestAStrayByteSpoilsOnlyItsOwnLine(t *testing.T) {
	for name, raw := range map[string]string{
		"UTF-8":                      "café\ncaf\xe9",
		"UTF-8 with a BOM":           "\ufeffcafé\ncaf\xe9",
		"UTF-16 cut short":           asUTF16("\ufeffcafé\ncaf", binary.LittleEndian) + "\xe9",
		"UTF-16 with half of a pair": asUTF16("\ufeffcafé\ncaf", binary.BigEndian) + "\xd8\x00",
	} {
		text, err := decode([]byte(raw))
		require.NoError(t, err, name)
		require.True(t, utf8.Valid(text), name)
		first, second, _ := strings.Cut(string(text), "\n")
		require.Equal(t, "café", first, name)
		require.ErrorIs(t, Check(second), ErrInvalidText, name)
	}
}

func TestWhatIsNotTextIsRefused(t *testing.T) {
	for raw, line := range map[string]string{
		"ab\ncd\x00":                        "line 2",
		"\xff\xfe\x00\x00a\x00\x00\x00":     "line 1", // UTF-32
		asUTF16("a=b", binary.LittleEndian): "line 1", // no byte order mark
	} {
		_, err := decode([]byte(raw))
		require.EqualError(t, err, line+": a NUL byte is not valid text: save as UTF-8")
	}
}

func TestReadNamesTheFileAndKeepsTheLimit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("x", 1025)), 0o600))

	text, err := Read(path, 1025)
	require.NoError(t, err)
	require.Len(t, text, 1025)

	_, err = Read(path, 1024)
	require.ErrorIs(t, err, ErrTooLarge)
	require.EqualError(t, err, path+": too large: the limit is 1 KiB")

	_, err = Read(path+"-absent", 1)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = Read(dir, 1)
	require.ErrorContains(t, err, dir)
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a\r\n", "\xff\xfea\x00", "\xfe\xff\xd8\x00", "\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := decode(raw)
		if err != nil {
			return
		}
		require.True(t, utf8.Valid(text))
		require.NotContains(t, string(text), "\r")
		again, err := decode(text)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again))
	})
}
