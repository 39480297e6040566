{{- range $component := include "podledger.components" . | fromJsonArray }}
{{- $name := print (include "podledger.name" $) "-" $component }}
{{- $selector := set (include "podledger.selector" $ | fromYaml) "app.kubernetes.io/component" $component }}
{{- $labels := merge (include "podledger.labels" $ | fromYaml) $selector }}
{{- $keepsHistory := has $component (list "embedded" "viewer") }}
{{- $hasClaim := and $keepsHistory $.Values.persistence.enabled }}
{{- /* With no Lease to take turns by, two connectors of one name would displace each other. */}}
{{- $isAlone := and $.Values.readOnly (has $component (list "embedded" "connector")) }}
{{- $replicas := (get $.Values $component).replicas | int }}
{{- if $isAlone }}{{ $replicas = min $replicas 1 }}{{ end }}
---
apiVersion: apps/v1
kind: {{ $keepsHistory | ternary "StatefulSet" "Deployment" }}
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  {{- if $keepsHistory }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {{ $isAlone | ternary "{maxSurge: 0, maxUnavailable: 1}" "{maxSurge: 1, maxUnavailable: 0}" }}
  {{- end }}
  template: {{- include "podledger.pod" (dict "root" $ "component" $component "hasClaim" $hasClaim) | nindent 4 }}
  {{- if $hasClaim }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ $.Values.persistence.size }}}
        {{- with $.Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
{{- if $keepsHistory }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- if eq $component "embedded" }}
  # Each pod has a history of its own, so one is asked by name.
  clusterIP: None
  {{- end }}
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: {{ $.Values.listen.port }}, targetPort: http}
{{- end }}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
