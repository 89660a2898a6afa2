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
		"plain":             want,
		"BOM":               "\ufeff" + want,
		"two BOMs":          "\ufeff\ufeff" + want,
		"CRLF":              crlf,
		"CR":                strings.ReplaceAll(want, "\n", "\r"),
		"UTF-16LE":          asUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":          asUTF16("\ufeff"+crlf, binary.BigEndian),
		"UTF-16LE unmarked": asUTF16(want, binary.LittleEndian),
		"UTF-16BE unmarked": asUTF16(want, binary.BigEndian),
		"Windows-1252":      "a = caf\xe9\r\nb = \x80\r\n",
	} {
		got, err := Decode([]byte(raw))
		require.NoError(t, err, name)
		require.Equal(t, want, string(got), name)
	}
}

func TestWhatIsNotTextIsRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"ab\ncd\x00":                        "line 2: a NUL byte",
		"\xff\xfea\x00b":                    "half a character",
		"\xff\xfe\x00\x00a\x00\x00\x00":     "not a text file",
		"\ufeffmarked, but then \xe9 comes": "marked as UTF-8",
	} {
		_, err := Decode([]byte(raw))
		require.ErrorContains(t, err, want)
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
		text, err := Decode(raw)
		if err != nil {
			return
		}
		require.True(t, utf8.Valid(text))
		require.NotContains(t, string(text), "\r")
		again, err := Decode(text)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again))
	})
}
