{{- /* The account, the roles and the webhook are those of the kustomizations, put in the release's namespace. */ -}}
{{- $files := list "intents-rbac" }}
{{- if .Values.cloudConfig }}
  {{- $files = append $files "nodes-rbac" }}
{{- end }}
{{- if include "trimtab.servesWebhook" . }}
  {{- $files = concat $files (list "webhook-rbac" "webhook") }}
{{- end }}

{{- range $files }}
{{- range $.Files.Get (printf "generated/%s.yaml" .) | replace "\r\n" "\n" | splitList "\n---\n" }}
  {{- $object := fromYaml . }}
  {{- $_ := set $object.metadata "labels" (include "trimtab.labels" $ | fromYaml) }}
  {{- if has $object.kind (list "ServiceAccount" "Role" "RoleBinding" "Service") }}
    {{- $_ = set $object.metadata "namespace" $.Release.Namespace }}
  {{- end }}
  {{- if $object.subjects }}
    {{- $_ = set $object "subjects" (list (dict "kind" "ServiceAccount" "name" (include "trimtab.name" $) "namespace" $.Release.Namespace)) }}
  {{- end }}
  {{- if and (eq $object.kind "ClusterRole") (eq $object.metadata.name "trimtab-intents") }}
    {{- $_ = set $object "rules" (concat $object.rules ($.Values.rbac.extraRules | default list)) }}
  {{- end }}
  {{- range $object.webhooks }}
    {{- if $.Values.webhook.url }}
      {{- $_ = set . "clientConfig" (dict "url" $.Values.webhook.url) }}
    {{- else }}
      {{- $_ = set .clientConfig.service "namespace" $.Release.Namespace }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
