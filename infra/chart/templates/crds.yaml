{{- $permit := include "podledger.permit" . | fromJsonArray }}
{{- if and .Values.installCRDs (include "podledger.writes" .) (has "maintenance" $permit) }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $notes := dig "metadata" "annotations" dict $found }}
{{- $owner := printf "%s/%s" (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") }}
{{- if or (not $found) (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
{{- /* Deleting a CRD deletes every request, and with them the record of nodes under repair. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
