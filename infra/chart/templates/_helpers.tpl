{{/* Short enough for a StatefulSet's pods, whose revision label adds to it. */}}
{{- define "podledger.name" -}}
{{- $name := contains "podledger" .Release.Name | ternary .Release.Name (print .Release.Name "-podledger") | replace "." "-" -}}
{{- if gt (len $name) 40 -}}
{{ trunc 33 $name }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "podledger.selector" -}}
app.kubernetes.io/name: podledger
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "podledger.labels" -}}
{{ include "podledger.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The sorts of pod in this release, as a JSON list. */}}
{{- define "podledger.components" -}}
{{ empty .Values.kafka.brokers | ternary (list "embedded") .Values.kafka.roles | toJson }}
{{- end }}

{{/* Not empty if a pod of this release talks to this cluster. */}}
{{- define "podledger.connects" -}}
{{ if or (empty .Values.kafka.brokers) (has "connector" .Values.kafka.roles) }}true{{ end }}
{{- end }}

{{- define "podledger.writes" -}}
{{ if not .Values.readOnly }}{{ include "podledger.connects" . }}{{ end }}
{{- end }}

{{- define "podledger.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "podledger.name" .) }}
{{- end }}

{{- define "podledger.tokenSecret" -}}
{{ .Values.listen.tokenSecret | default (print (include "podledger.name" .) "-token") }}
{{- end }}

{{/* The deciders that the settings tell to act, besides jobs, as a JSON list. */}}
{{- define "podledger.turnedOn" -}}
{{- $on := list -}}
{{- range list "kubeflow" "maintenance" "placement" "health" -}}
  {{- $section := get $.Values.settings . | default dict -}}
  {{- if or $section.enabled (eq (toString $section.mode) "act") }}{{ $on = append $on . }}{{ end -}}
{{- end -}}
{{ toJson $on }}
{{- end }}

{{/* The deciders whose commands the connector carries out, as a JSON list. */}}
{{- define "podledger.permit" -}}
{{- $usual := prepend (include "podledger.turnedOn" . | fromJsonArray) "jobs" -}}
{{ dig "connector" "permit" $usual .Values.settings | toJson }}
{{- end }}

{{- define "podledger.settings" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- if include "podledger.writes" . -}}
  {{- $_ := set $settings "connector" (dict "permit" (include "podledger.permit" . | fromJsonArray)) -}}
{{- end -}}
{{- $files := dict "listen" (dict "token_file" "/etc/podledger/token") -}}
{{- with .Values.kafka -}}
  {{- if .caSecret -}}
    {{- $_ := merge $files (dict "kafka" (dict "tls" (dict "ca_file" "/etc/podledger/kafka-ca.crt"))) -}}
  {{- end -}}
  {{- if .clientCertSecret -}}
    {{- $_ := merge $files (dict "kafka" (dict "tls" (dict "cert_file" "/etc/podledger/kafka-tls.crt" "key_file" "/etc/podledger/kafka-tls.key"))) -}}
  {{- end -}}
  {{- if .passwordSecret -}}
    {{- $_ := merge $files (dict "kafka" (dict "sasl" (dict "password_file" "/etc/podledger/kafka-password"))) -}}
  {{- end -}}
{{- end -}}
{{ mergeOverwrite $settings $files | toPrettyJson }}
{{- end }}

{{/* What every pod's spec has. */}}
{{- define "podledger.podBasics" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "podledger.containerBasics" -}}
{{- with .Values.image -}}
{{- $repository := required "image.repository is required: build infra/Dockerfile and push it" .repository -}}
{{- $version := empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest) -}}
image: {{ print $repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
