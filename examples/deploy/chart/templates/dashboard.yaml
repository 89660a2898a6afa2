{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: trimtab-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "trimtab.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
data: {{- dict "trimtab.json" ($.Files.Get "monitoring/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
{{- end }}
