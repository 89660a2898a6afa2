{{- $webhook := include "trimtab.servesWebhook" . }}
{{- $prometheus := .Values.prometheus }}
{{- $annotations := dict }}
{{- if not .Values.monitoring.serviceMonitor.enabled }}
  {{- $annotations = dict "prometheus.io/scrape" "true" "prometheus.io/port" "8085" }}
{{- end }}
{{- if .Values.cloudConfig }}
  {{- /* The cloud-config is read once, so a change must restart the pods. */}}
  {{- $_ := set $annotations "checksum/cloud-config" (sha256sum .Values.cloudConfig) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  {{- /* A dry run takes no Lease, so a second replica would report everything twice. */}}
  replicas: {{ ternary (min .Values.replicas 1) .Values.replicas .Values.dryRun }}
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "trimtab.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- mergeOverwrite $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "trimtab.name" . }}
      {{- if .Values.cloudConfig }}
      priorityClassName: system-cluster-critical # it must run when the cluster is full
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trimtab.selector" . | nindent 14 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: trimtab
          {{- /* YAML reads a tag such as 20260101 as a float, which would print with an exponent. */}}
          {{- $tag := ternary .Values.image.tag (int64 .Values.image.tag) (kindIs "string" .Values.image.tag) }}
          image: {{ printf "%s:%v" .Values.image.repository $tag | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [/intent-controller]
          args:
            - --v={{ .Values.logLevel }}
            - --namespace=$(NAMESPACE)
            {{- with $prometheus.url }}
            - {{ print "--prometheus=" . | quote }}
            {{- end }}
            {{- with $prometheus.tenant }}
            - {{ print "--prometheus-tenant=" . | quote }}
            {{- end }}
            {{- with $prometheus.username }}
            - {{ print "--prometheus-username=" . | quote }}
            {{- end }}
            {{- range $file := list "token" "password" "ca" }}
            {{- with get $prometheus (print $file "Key") }}
            - {{ printf "--prometheus-%s-file=/etc/prometheus/%s" $file . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.cloudConfig }}
            - --cloud-config=/etc/trimtab/cloud-config
            {{- end }}
            {{- if $webhook }}
            - --webhook-address=:9443
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- with dig "limits" "memory" "" (.Values.resources | default dict) }}
            - {name: GOMEMLIMIT, value: {{ include "trimtab.goMemLimit" . }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8085}
            {{- if $webhook }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            {{- if $webhook }}
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS} # it gets no reviews until its caches are filled
            {{- else }}
            httpGet: {path: /readyz, port: http}
            {{- end }}
            timeoutSeconds: 5
          {{- if $webhook }}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # it serves until the Service has dropped it
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if or .Values.cloudConfig $prometheus.existingSecret }}
          volumeMounts:
            {{- if .Values.cloudConfig }}
            - {name: cloud-config, mountPath: /etc/trimtab, readOnly: true}
            - {name: linode, mountPath: /etc/linode, readOnly: true}
            {{- end }}
            {{- if $prometheus.existingSecret }}
            - {name: prometheus, mountPath: /etc/prometheus, readOnly: true}
            {{- end }}
      volumes:
        {{- if .Values.cloudConfig }}
        - name: cloud-config
          secret: {secretName: trimtab-cloud-config}
        - name: linode
          secret:
            secretName: {{ quote .Values.linode.existingSecret }}
            items: [{key: {{ quote .Values.linode.tokenKey }}, path: token}]
        {{- end }}
        {{- with $prometheus.existingSecret }}
        - name: prometheus
          secret: {secretName: {{ quote . }}}
        {{- end }}
      {{- end }}
