// Package names reads, orders and makes the names of objects.
package names

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
)

// Of returns an object's namespace and name.
func Of(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Compare orders names by namespace, and then by name.
func Compare(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Parse reads "namespace/name", or a bare name in the given namespace. Kubernetes'
// names have neither spaces nor capitals, so dropping them cannot pick the wrong object.
func Parse(reference, namespace string) types.NamespacedName {
	name := strings.ToLower(reference)
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	return types.NamespacedName{Namespace: strings.TrimSpace(namespace), Name: strings.TrimSpace(name)}
}

// Workload names the object that a reference points to. Kubernetes' own three kinds get no API
// version, so that they are the same workload however the reference spells it.
func Workload(apiVersion, kind, namespace, name string) intent.Workload {
	target := intent.Workload{APIVersion: apiVersion, Kind: intent.Kind(kind), Namespace: namespace, Name: name}
	if group, _, named := strings.Cut(apiVersion, "/"); IsBuiltIn(target.Kind) && (!named || group == "apps" || group == "extensions") {
		target.APIVersion = ""
	}
	return target
}

// IsBuiltIn is true for the kinds that need no API version.
func IsBuiltIn(kind intent.Kind) bool {
	return kind == intent.Deployment || kind == intent.ReplicaSet || kind == intent.StatefulSet
}

// Digest returns a short hash of data, which is valid in an object's name.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}
