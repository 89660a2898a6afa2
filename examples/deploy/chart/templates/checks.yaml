{{- /* These are the mistakes that the schema cannot explain. */ -}}
{{- if .Values.cloudConfig }}
  {{- if contains "\x00" .Values.cloudConfig }}
    {{- fail "cloudConfig is not UTF-8: save the file as UTF-8" }}
  {{- end }}
  {{- if not (contains "[" .Values.cloudConfig) }}
    {{- fail "cloudConfig must be the file's text, not its name: use --set-file cloudConfig=FILE" }}
  {{- end }}
  {{- if regexMatch `(?im)(^|\r)\pZ*\s*linode-token(-file)?[ \t]*=[ \t"']*[^\s;#"']` .Values.cloudConfig }}
    {{- fail "take linode-token and linode-token-file out of cloudConfig: the token comes from the Secret in linode.existingSecret" }}
  {{- end }}
  {{- if not .Values.linode.existingSecret }}
    {{- fail "cloudConfig needs linode.existingSecret, the name of a Secret that holds the Linode token" }}
  {{- end }}
  {{- if ne .Release.Namespace "kube-system" }}
    {{- fail "to manage nodes, use --namespace kube-system: the cluster-autoscaler's Lease is there, and keeps two autoscalers from acting at once" }}
  {{- end }}
{{- else if .Values.linode.existingSecret }}
  {{- fail "linode.existingSecret is set, but without cloudConfig no node would be managed: add --set-file cloudConfig=FILE" }}
{{- end }}

{{- with .Values.prometheus }}
  {{- if ne (empty .existingSecret) (empty (or .tokenKey .passwordKey .caKey)) }}
    {{- fail "set prometheus.existingSecret together with at least one of prometheus.tokenKey, passwordKey and caKey" }}
  {{- end }}
{{- end }}
