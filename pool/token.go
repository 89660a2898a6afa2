package pool

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const maxTokenFileSize = 4 << 10

// TokenSource returns a Linode API token. It is called for every request, perhaps
// concurrently. Being a function, it cannot be printed by accident.
type TokenSource func() (string, error)

// StaticToken always returns the given token.
func StaticToken(token string) TokenSource {
	token, err := cleanToken(token)
	return func() (string, error) { return token, err }
}

// TokenFile reads the token from a file each time, so a rotated Secret needs no restart.
func TokenFile(path string) TokenSource {
	return func() (string, error) {
		text, err := textfile.Read(path, maxTokenFileSize)
		if err != nil {
			return "", err
		}
		if err := textfile.Check(string(text)); err != nil {
			return "", fmt.Errorf("%s %w", path, err)
		}
		token, err := cleanToken(string(text))
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		return token, nil
	}
}

func cleanToken(token string) (string, error) {
	token = strings.TrimSpace(token)
	if token == "" {
		return "", errors.New("the token is empty")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token holds a space, a line break or a character outside ASCII")
	}
	return token, nil
}
