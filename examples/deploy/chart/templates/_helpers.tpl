{{/*
The objects have the names that the kustomizations give them, so that a release can take those over.
A cluster therefore has one release.
*/}}
{{- define "trimtab.name" -}}
trimtab-intent-controller
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: {{ include "trimtab.name" . }}
{{- end }}

{{- define "trimtab.labels" -}}
{{ include "trimtab.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* A dry run serves no webhook, so a probe of its port would never pass. */}}
{{- define "trimtab.servesWebhook" -}}
{{ if and .Values.webhook.enabled (not .Values.dryRun) }}true{{ end }}
{{- end }}

{{/* The token's key comes last, so that errors name the lines of the user's own file. */}}
{{- define "trimtab.cloudConfig" -}}
{{ .Values.cloudConfig }}
[global]
linode-token-file = ../linode/token
{{ end }}

{{/* GOMEMLIMIT is 900 MiB for each GiB of the given limit. */}}
{{- define "trimtab.goMemLimit" -}}
{{ $mebibytes := mul (regexFind "[0-9]+" .) (ternary 1024 1 (hasSuffix "Gi" .)) -}}
{{ div (mul $mebibytes 900) 1024 }}MiB
{{- end }}

{{- define "trimtab.monitoringLabels" -}}
{{ mergeOverwrite (include "trimtab.labels" . | fromYaml) (.Values.monitoring.labels | default dict) | toYaml }}
{{- end }}
