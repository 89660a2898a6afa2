package lke

import (
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

// Every pool is ordered with a tag of its own, by which it is recognised if the reply is lost.
const (
	orderTagFamily = "trimtab.dev/order/"
	orderTagPrefix = orderTagFamily + "v1/"
)

func newOrderTag(entropy io.Reader) (string, error) {
	var id [8]byte
	if _, err := io.ReadFull(entropy, id[:]); err != nil {
		return "", err
	}
	return orderTagPrefix + hex.EncodeToString(id[:]), nil
}

// isNewerOrderTag reports an order tag of a version that this code does not know.
func isNewerOrderTag(tag string) bool {
	return strings.HasPrefix(tag, orderTagFamily) && !strings.HasPrefix(tag, orderTagPrefix)
}

// inheritedTags returns the tags that a group passes on: the ownership tag, and no order tag of any version.
func inheritedTags(tags []string, ownerTag string) []string {
	return append(usersTags(tags, ownerTag), ownerTag)
}

// usersTags leaves out the tags that the provider puts on pools.
func usersTags(tags []string, ownerTag string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		return tag == ownerTag || strings.HasPrefix(tag, orderTagFamily)
	})
}
