{{- if and .Values.warnOnUninstall (include "podledger.writes" .) }}
{{- $name := print (include "podledger.name" .) "-uninstall" }}
{{- $account := .Values.rbac.create | ternary $name (include "podledger.serviceAccount" .) }}
{{- if .Values.rbac.create }}
{{- /* These rights last only as long as the hook. */}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podledger.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{- $rules := list "list: core: pods" "list: batch: jobs cronjobs" "get list: coordination.k8s.io: leases: podledger" }}
{{- if not .Values.watchNamespace }}
  {{- $rules = concat $rules (list "list: core: nodes" "list: maintenance.nvidia.com: nodemaintenances") }}
{{- end }}
{{- include "podledger.role" (dict "root" . "role" "uninstall" "namespace" .Values.watchNamespace "rules" $rules "account" $name "annotations" $hook) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podledger.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400 # so that its log can be read where Helm does not show it
  template:
    metadata:
      labels: {{- toYaml .Values.podLabels | nindent 8 }}
    spec:
      {{- include "podledger.podBasics" . | nindent 6 }}
      serviceAccountName: {{ $account }}
      restartPolicy: Never
      containers:
        - name: release
          {{- include "podledger.containerBasics" . | nindent 10 }}
          command: [sh, -c]
          # Its standard output holds the Jobs' templates, which must not reach a log.
          args:
            - |
              echo "What still depends on podledger:"
              podledger release --dry-run {{ with .Values.watchNamespace }}-n {{ . }} {{ end }}>/dev/null ||
                echo "WARNING: that check failed, so there may be more."
              echo "WARNING: uninstalling releases none of it. Such Jobs stop, and such nodes stay cordoned,"
              echo "until you run 'podledger release' with your own kubeconfig."
          resources: {{- toYaml .Values.connector.resources | nindent 12 }}
{{- end }}
