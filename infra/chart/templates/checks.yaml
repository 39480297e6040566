{{- /* Mistakes that values.schema.json cannot see, or cannot put in words. Renders nothing. */ -}}
{{- define "podledger.checkKeys" -}}
{{- $known := .schema.properties -}}
{{- range $key, $value := .given -}}
  {{- if not (hasKey $known $key) -}}
    {{- fail (printf "unknown setting %s.%s; the keys there are: %s" $.path $key (keys $known | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- $section := get $.sections (get (get $known $key) "$ref" | base) | default dict -}}
  {{- if and $section.properties (kindIs "map" $value) -}}
    {{- include "podledger.checkKeys" (dict "given" $value "schema" $section "sections" $.sections "path" (print $.path "." $key)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- $schema := .Files.Get "files/settings.json" | fromJson -}}
{{- include "podledger.checkKeys" (dict "given" .Values.settings "schema" $schema "sections" (get $schema "$defs") "path" "settings") -}}

{{- $settings := .Values.settings -}}
{{- $kafka := .Values.kafka -}}
{{- if dig "kafka" "sasl" "password" "" $settings -}}
  {{- fail "settings.kafka.sasl.password would be stored in a ConfigMap: use kafka.passwordSecret" -}}
{{- end -}}
{{- if and $kafka.passwordSecret (not (and (dig "kafka" "sasl" "mechanism" "" $settings) (dig "kafka" "sasl" "username" "" $settings))) -}}
  {{- fail "kafka.passwordSecret needs settings.kafka.sasl.mechanism and settings.kafka.sasl.username" -}}
{{- end -}}
{{- range .Values.env -}}
  {{- if hasPrefix "PODLEDGER_" (upper .name) -}}
    {{- fail (printf "env: put %s under settings, where RBAC can follow it" .name) -}}
  {{- else if and .value (regexMatch "^OTEL_.*HEADERS$" .name) -}}
    {{- fail (printf "env: %s may hold a credential, so take it from a Secret with valueFrom" .name) -}}
  {{- end -}}
{{- end -}}

{{- if and (not $kafka.brokers) (lt (len $kafka.roles) 3) -}}
  {{- fail "kafka.roles needs kafka.brokers: roles can run apart only on Kafka" -}}
{{- end -}}
{{- if and $kafka.brokers (has "connector" $kafka.roles) (not .Values.cluster) -}}
  {{- fail "cluster is required for a connector on Kafka: give each cluster a name of its own" -}}
{{- end -}}
{{- if and .Values.readOnly (not (include "podledger.connects" .)) -}}
  {{- fail "readOnly belongs on the connector: no other role writes to a cluster" -}}
{{- end -}}
{{- if not (or .Values.rbac.clusterRoles .Values.watchNamespace) -}}
  {{- fail "rbac.clusterRoles=false needs watchNamespace" -}}
{{- end -}}

{{- $permit := include "podledger.permit" . | fromJsonArray -}}
{{- $turnedOn := include "podledger.turnedOn" . | fromJsonArray -}}
{{- range $turnedOn -}}
  {{- if not (has . $permit) -}}
    {{- fail (printf "settings.%s is turned on, but settings.connector.permit lacks %s" . .) -}}
  {{- end -}}
{{- end -}}
{{- range list "maintenance" "placement" "health" -}}
  {{- if and $.Values.watchNamespace (has . $permit) -}}
    {{- fail (printf "watchNamespace: %s acts on nodes, so it must see every namespace" .) -}}
  {{- end -}}
{{- end -}}

{{- /* A decider that is turned off still gives back its nodes, if it keeps the right to. */ -}}
{{- if and (include "podledger.writes" .) (not (hasKey (get $settings "connector" | default dict) "permit")) -}}
  {{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (include "podledger.name" .) -}}
  {{- range dig "data" "settings.json" "{}" $installed | fromJson | dig "connector" "permit" list -}}
    {{- if and (has . (list "maintenance" "health")) (not (has . $permit)) -}}
      {{- fail (printf "%s would lose its rights while it may still hold nodes: keep it in settings.connector.permit until it has given them back, then set that list without it" .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
