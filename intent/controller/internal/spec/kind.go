package spec

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
)

// checkKind also keeps the API version to what may stand in the path of a request.
func (p *problems) checkKind(apiVersion string, kind intent.Kind) {
	if apiVersion == "" {
		p.require(names.IsBuiltIn(kind),
			"spec.targetRef.kind is %.64q, not Deployment, ReplicaSet or StatefulSet; any other kind needs spec.targetRef.apiVersion", kind)
		return
	}
	group, version, named := strings.Cut(apiVersion, "/")
	valid := named && len(content.IsDNS1123Subdomain(group)) == 0 && len(content.IsDNS1123Label(version)) == 0
	p.require(valid || apiVersion == "v1", "spec.targetRef.apiVersion is %.64q, not a group and version such as argoproj.io/v1alpha1", apiVersion)
	p.require(len(content.IsDNS1123Label(strings.ToLower(string(kind)))) == 0, "spec.targetRef.kind is %.64q, not the name of a kind", kind)
}
