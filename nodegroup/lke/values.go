package lke

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// No error here quotes a value: it could be a token pasted on the wrong line.

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func parseNumber(text string, least int) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		return 0, fmt.Errorf("must be a whole number from %d to 2147483647", least)
	}
	return int(n), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func cutTrimmed(text, separator string) (before, after string, found bool) {
	before, after, found = strings.Cut(text, separator)
	return strings.TrimSpace(before), strings.TrimSpace(after), found
}

func parseLabel(text string) (key, value string, err error) {
	key, value, found := cutTrimmed(text, "=")
	if !found {
		return "", "", errors.New("must look like key=value")
	}
	return key, value, checkLabel(key, value)
}

func parseTaint(text string) (corev1.Taint, error) {
	pair, effect, found := cutTrimmed(text, ":")
	if !found {
		return corev1.Taint{}, errors.New("must look like key=value:NoSchedule")
	}
	var taint corev1.Taint
	taint.Key, taint.Value, _ = cutTrimmed(pair, "=")
	for _, known := range taintEffects {
		if strings.EqualFold(effect, string(known)) {
			taint.Effect = known
		}
	}
	return taint, checkTaint(taint)
}

func parseDisk(text string) (pool.Disk, error) {
	kind, size, _ := cutTrimmed(text, ":")
	mebibytes, err := parseNumber(size, 1)
	if err != nil {
		return pool.Disk{}, errors.New("must be a type and a size in MiB, like ext4:10240")
	}
	disk := pool.Disk{Type: strings.ToLower(kind), SizeMiB: mebibytes}
	return disk, checkDisk(disk)
}

func parseResource(text string) (corev1.ResourceName, resource.Quantity, error) {
	name, amount, _ := cutTrimmed(text, "=")
	// An exponent of a billion would keep ParseQuantity busy for hours.
	quantity, err := resource.Quantity{}, resource.ErrFormatWrong
	if len(amount) <= 20 && !strings.ContainsAny(amount, "eE") {
		quantity, err = resource.ParseQuantity(amount)
	}
	if err != nil {
		return "", quantity, errors.New("must be a name and an amount, like example.com/device=2")
	}
	return corev1.ResourceName(name), quantity, checkResource(corev1.ResourceName(name), quantity)
}

func checkLimits(limits nodegroup.Limits) error {
	if limits.Min < 0 || limits.Max < 1 || limits.Min > limits.Max {
		return fmt.Errorf("%d to %d is not a range of sizes", limits.Min, limits.Max)
	}
	return nil
}

var errEmptyPool = errors.New("the minimum must be above 0, as an adopted pool is never emptied")

func checkPoolLimits(limits nodegroup.Limits) error {
	if limits.Min == 0 {
		return errEmptyPool
	}
	return checkLimits(limits)
}

func parsePoolMinimum(text string) (int, error) {
	if text == "0" {
		return 0, errEmptyPool
	}
	return parseNumber(text, 1)
}

func parseType(text string) (string, error) {
	if text = strings.ToLower(text); !quotable.MatchString(text) {
		return "", errors.New("must be a Linode type, such as g6-standard-2")
	}
	return text, nil
}

// generatedID matches the IDs of adopted pools and of roles.
var generatedID = regexp.MustCompile(`^pool-\d+$|-role-[0-9a-f]{8}$`)

func checkGroupName(name string) error {
	switch {
	case !quotable.MatchString(name) || len(groupTagPrefix+name) > maxTagLength:
		return fmt.Errorf("a named group's name must begin with a letter, and be up to %d lower-case letters, digits, '-', '_' or '.'", maxTagLength-len(groupTagPrefix))
	case generatedID.MatchString(name):
		return errors.New("the group's name has the form that is reserved for adopted pools and roles")
	}
	return nil
}

// parsePoolIDs reads numbers with commas between them.
func parsePoolIDs(list string) (ids []int, ok bool) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimFunc(item, isBlank); item == "" {
			continue
		}
		id, err := parseNumber(item, 1)
		if err != nil {
			return nil, false
		}
		ids = append(ids, id)
	}
	return ids, true
}

func checkLabel(key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return errors.New("the key must be a Kubernetes name such as team or example.com/team")
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return errors.New("the value must be up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end")
	}
	return nil
}

func checkTaint(taint corev1.Taint) error {
	for _, effect := range taintEffects {
		if taint.Effect == effect {
			return checkLabel(taint.Key, taint.Value)
		}
	}
	return errors.New("the effect must be NoSchedule, PreferNoSchedule or NoExecute")
}

func checkTag(tag string) error {
	switch length := utf8.RuneCountInString(tag); {
	case length < 3 || length > maxTagLength || strings.ContainsFunc(tag, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("must be 3 to 50 printable characters")
	case strings.HasPrefix(tag, orderTagFamily):
		return errors.New("tags that begin with " + orderTagFamily + " are reserved")
	}
	return nil
}

func checkDisk(disk pool.Disk) error {
	if disk.Type != "raw" && disk.Type != "ext4" || disk.SizeMiB < 1 {
		return errors.New("the type must be raw or ext4, and the size above 0")
	}
	return nil
}

func checkResource(name corev1.ResourceName, quantity resource.Quantity) error {
	extended := strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if !extended || len(validation.IsQualifiedName(string(name))) > 0 {
		return errors.New("the name must be that of an extended resource, such as example.com/device")
	}
	if quantity.Sign() < 0 {
		return errors.New("the amount may not be negative")
	}
	return nil
}
