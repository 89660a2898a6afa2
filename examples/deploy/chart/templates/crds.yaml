{{- /* Helm never upgrades what is in a chart's crds folder, so these are templates. Deleting one would delete every intent. */ -}}
{{- if .Values.crds.install }}
{{- range .Files.Get "generated/crds.yaml" | replace "\r\n" "\n" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
