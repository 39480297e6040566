{{- $metadata := dict "name" (include "podledger.name" .) "namespace" .Release.Namespace }}
{{- $_ := set $metadata "labels" (merge (include "podledger.labels" . | fromYaml) .Values.monitoring.labels) }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "podledger.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 30s
      # A processor's `cluster` label names the cluster that it decides for, not where it runs.
      honorLabels: true
      authorization:
        credentials: {name: {{ include "podledger.tokenSecret" . | quote }}, key: token}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $own := dict "name" (print $metadata.name "-grafana") "labels" (dict "grafana_dashboard" "1") }}
  {{- merge $own $metadata | toYaml | nindent 2 }}
data:
  podledger.json: {{ .Files.Get "files/grafana.json" | quote }}
{{- end }}
