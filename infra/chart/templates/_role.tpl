{{/*
A role and its binding. Takes `root`, `role` (the end of its name), `namespace` (empty for the whole
cluster), `rules`, and optionally `account` and `annotations`. A rule is "VERBS: GROUP: RESOURCES",
and then ": NAME" to limit it to one object.
*/}}
{{- define "podledger.role" -}}
{{- if or .namespace .root.Values.rbac.clusterRoles }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- /* Releases of one name in two namespaces must not meet in kube-system or the cluster's roles. */}}
{{- $name := printf "%s:%s:%s" (include "podledger.name" .root) .root.Release.Namespace .role }}
{{- $metadata := dict "name" $name "labels" (include "podledger.labels" .root | fromYaml) }}
{{- range $key, $value := pick . "namespace" "annotations" }}
  {{- if $value }}{{ $_ := set $metadata $key $value }}{{ end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range .rules }}
  {{- $parts := splitList ": " . }}
  - apiGroups: [{{ index $parts 1 | trimPrefix "core" | quote }}]
    resources: {{ index $parts 2 | splitList " " | toJson }}
    verbs: {{ index $parts 0 | splitList " " | toJson }}
    {{- with slice $parts 3 }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "podledger.serviceAccount" .root) | quote }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
{{- end }}
