{{- if .Values.monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: trimtab
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.monitoringLabels" . | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
      honorLabels: true # or the pod's namespace would replace each intent's
{{- end }}
