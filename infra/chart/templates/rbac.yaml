{{- /* tests/deploy/test_rbac.py holds these rules equal to what the connector needs. */ -}}
{{- if and (include "podledger.connects" .) (not .Values.serviceAccount.name) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "podledger.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podledger.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false
{{- end }}

{{- if and (include "podledger.connects" .) .Values.rbac.create }}
{{- $settings := .Values.settings }}
{{- $scope := .Values.watchNamespace }}
{{- $permit := include "podledger.permit" . | fromJsonArray }}
{{- $on := include "podledger.turnedOn" . | fromJsonArray }}
{{- $configHome := dig "maintenance" "namespace" "podledger" $settings }}
{{- $training := "kubeflow.org: jaxjobs mpijobs paddlejobs pytorchjobs tfjobs xgboostjobs" }}
{{- $groups := list "scheduling.godel.kubewharf.io" "scheduling.x-k8s.io" }}

{{- /* The read-only role: all that is watched. */}}
{{- $watched := list "batch: jobs" "core: pods" }}
{{- if not (has (dig "kubeflow" "mode" "report" $settings) (list "off" false)) }}
  {{- $watched = append $watched $training }}
{{- end }}
{{- if not $scope }}
  {{- $watched = append $watched "maintenance.nvidia.com: nodemaintenances" }}
{{- end }}
{{- if has "maintenance" $on }}
  {{- $watched = concat $watched (list
    "maintenance.nvidia.com: maintenanceoperatorconfigs"
    "apps: daemonsets"
    "policy: poddisruptionbudgets"
    "coordination.k8s.io: leases: a9620a8f.nvidia.com") }}
{{- end }}
{{- if or (has "placement" $on) (and (has "maintenance" $on) (dig "maintenance" "check_fit" false $settings)) }}
  {{- $watched = append $watched "core: namespaces persistentvolumes persistentvolumeclaims" }}
  {{- range $groups }}{{ $watched = append $watched (print . ": podgroups") }}{{ end }}
{{- end }}
{{- if has "placement" $on }}
  {{- $watched = concat $watched (list "scheduling.k8s.io: priorityclasses" "policy: poddisruptionbudgets") }}
{{- end }}
{{- $rules := list }}
{{- range uniq $watched }}{{ $rules = append $rules (print "list watch: " .) }}{{ end }}
{{- $ofCluster := list "list watch: core: nodes" "get: core: namespaces: kube-system" }}
{{- $roles := list (list "read-only" $scope (concat $rules (empty $scope | ternary $ofCluster list))) }}
{{- if $scope }}
  {{- $roles = append $roles (list "read-only" "" $ofCluster) }}
{{- end }}

{{- if not .Values.readOnly }}
  {{- $roles = concat $roles (list
    (list "lease" ($scope | default "kube-system") (list
      "get watch patch: coordination.k8s.io: leases: podledger"
      "create: coordination.k8s.io: leases"))
    (list "other-leases" "" (list "list: coordination.k8s.io: leases: podledger"))
    (list "events" $scope (list "create: core: events"))) }}

  {{- if has "jobs" $permit }}
    {{- $roles = append $roles (list "jobs" $scope (list
      "get: batch: jobs"
      "patch: batch: jobs/status"
      "update: batch: jobs/finalizers"
      "get create patch delete: core: pods")) }}
  {{- end }}

  {{- if has "kubeflow" $permit }}
    {{- $roles = append $roles (list "kubeflow" $scope (list (print "get patch: " $training))) }}
  {{- end }}

  {{- if has "maintenance" $permit }}
    {{- $roles = append $roles (list "maintenance" "" (list
      "get patch: core: nodes"
      "create: core: pods/eviction"
      "get patch delete: maintenance.nvidia.com: nodemaintenances"
      "patch: maintenance.nvidia.com: nodemaintenances/status")) }}
    {{- if dig "maintenance" "halt_after" 0 $settings }}
      {{- $roles = append $roles (list "maintenance" $configHome (list
        "create patch: maintenance.nvidia.com: maintenanceoperatorconfigs")) }}
    {{- end }}
  {{- end }}

  {{- if has "placement" $permit }}
    {{- $rules = list "get delete: core: pods" "create: core: pods/binding pods/eviction" "patch: core: pods/status" }}
    {{- range $groups }}
      {{- $rules = concat $rules (list (print "get: " . ": podgroups") (print "patch: " . ": podgroups/status")) }}
    {{- end }}
    {{- $roles = append $roles (list "placement" "" $rules) }}
  {{- end }}

  {{- if has "health" $permit }}
    {{- $roles = append $roles (list "health" "" (list "get patch: core: nodes")) }}
    {{- if has "maintenance" $permit }}
      {{- $roles = append $roles (list "health" $configHome (list
        "get create delete: maintenance.nvidia.com: nodemaintenances")) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $roles }}
{{- include "podledger.role" (dict "root" $ "role" (index . 0) "namespace" (index . 1) "rules" (index . 2)) }}
{{- end }}
{{- end }}
