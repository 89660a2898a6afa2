package lke

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// Every pool is ordered with a tag that no other pool has, by which it is recognised if the reply is lost.
	orderTagFamily = "trimtab.dev/order/"
	orderTagPrefix = orderTagFamily + "v1/"
	// groupTagPrefix says which group bought a pool, where a type has named groups.
	groupTagPrefix = "trimtab.dev/group/"
	maxTagLength   = 50
	// fewestOrderTags keeps a tag from being used again straight after its pool has gone.
	fewestOrderTags = 32
)

// orderTags hands out numbered tags in rotation. A tag stays in the Linode account after its pool has
// gone, so the numbers go no higher than is needed to give each pool and each open order its own.
type orderTags struct {
	// entropy picks the first number, so that a new process is unlikely to repeat its predecessor's last order.
	entropy io.Reader
	started bool
	next    uint64
}

// take returns n tags that are not in use.
func (t *orderTags) take(n int, inUse map[string]bool) ([]string, error) {
	if !t.started {
		if err := binary.Read(t.entropy, binary.BigEndian, &t.next); err != nil {
			return nil, err
		}
		t.started = true
	}
	size := uint64(max(len(inUse)+n, fewestOrderTags))
	var tags []string
	for ; len(tags) < n; t.next++ {
		t.next %= size
		if tag := fmt.Sprintf("%s%016x", orderTagPrefix, t.next); !inUse[tag] {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

func isOrderTag(tag string) bool { return strings.HasPrefix(tag, orderTagFamily) }

// isNewerOrderTag reports an order tag of a version that this code does not know.
func isNewerOrderTag(tag string) bool {
	return isOrderTag(tag) && !strings.HasPrefix(tag, orderTagPrefix)
}

// inheritedTags returns the tags that a group passes on: the ownership tag, and no order tag of any version.
func inheritedTags(tags []string, ownerTag string) []string {
	return append(usersTags(tags, ownerTag), ownerTag)
}

// usersTags leaves out the tags that the provider puts on pools.
func usersTags(tags []string, ownerTag string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		return tag == ownerTag || isOrderTag(tag) || strings.HasPrefix(tag, groupTagPrefix)
	})
}
