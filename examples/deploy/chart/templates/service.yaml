apiVersion: v1
kind: Service
metadata:
  name: trimtab-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  selector: {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8085, targetPort: http}
