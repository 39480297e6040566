apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "podledger.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podledger.labels" . | nindent 4 }}
data:
  settings.json: | {{- include "podledger.settings" . | nindent 4 }}
{{- if not .Values.listen.tokenSecret }}
{{- $name := include "podledger.tokenSecret" . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podledger.labels" . | nindent 4 }}
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
