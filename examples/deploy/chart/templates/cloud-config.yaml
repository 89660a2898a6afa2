{{- if .Values.cloudConfig }}
apiVersion: v1
kind: Secret
metadata:
  name: trimtab-cloud-config
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
data:
  cloud-config: {{ include "trimtab.cloudConfig" . | b64enc }}
{{- end }}
