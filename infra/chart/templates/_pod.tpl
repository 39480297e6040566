{{/* A pod template. Takes the root as `root`, and `component`. */}}
{{- define "podledger.pod" -}}
{{- $component := .component -}}
{{- $connects := has $component (list "embedded" "connector") -}}
{{- $hasClaim := .hasClaim -}}
{{- with .root -}}
metadata:
  labels:
    {{- $own := set (include "podledger.labels" . | fromYaml) "app.kubernetes.io/component" $component }}
    {{- merge $own .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- $restartOnChange := dict "checksum/settings" (include "podledger.settings" . | sha256sum) }}
    {{- merge $restartOnChange .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "podledger.podBasics" . | nindent 2 }}
  {{- if $connects }}
  serviceAccountName: {{ include "podledger.serviceAccount" . }}
  {{- end }}
  automountServiceAccountToken: {{ $connects }}
  affinity:
    {{- with .Values.affinity }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "podledger.selector" . | nindent 16 }}
                app.kubernetes.io/component: {{ $component }}
    {{- end }}
  containers:
    - name: podledger
      {{- include "podledger.containerBasics" . | nindent 6 }}
      args:
        - run
        - --config=/etc/podledger/settings.json
        - --state=/var/lib/podledger
        - --listen={{ .Values.listen.host }}:{{ .Values.listen.port }}
        {{- with .Values.kafka.brokers }}
        - {{ print "--kafka=" (join "," .) | quote }}
        - --role={{ $component }}
        {{- end }}
        {{- if and $connects .Values.cluster }}
        - {{ print "--cluster=" .Values.cluster | quote }}
        {{- end }}
        {{- if and $connects .Values.watchNamespace }}
        - --namespace={{ .Values.watchNamespace }}
        {{- end }}
        {{- if and $connects .Values.readOnly }}
        - --read-only
        {{- end }}
      {{- with .Values.env }}
      env: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ .Values.listen.port }}}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 60
      # Patient, as a restart in the middle of a long sync would only begin it again.
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 20
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{- toYaml (get .Values $component).resources | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/podledger, readOnly: true}
        - {name: state, mountPath: /var/lib/podledger}
  volumes:
    {{- if not $hasClaim }}
    - {name: state, emptyDir: {}}
    {{- end }}
    - name: config
      projected:
        sources:
          - configMap: {name: {{ include "podledger.name" . }}}
          - secret:
              name: {{ include "podledger.tokenSecret" . | quote }}
              items: [{key: token, path: token}]
          {{- with .Values.kafka.caSecret }}
          - secret:
              name: {{ quote . }}
              items: [{key: ca.crt, path: kafka-ca.crt}]
          {{- end }}
          {{- with .Values.kafka.clientCertSecret }}
          - secret:
              name: {{ quote . }}
              items: [{key: tls.crt, path: kafka-tls.crt}, {key: tls.key, path: kafka-tls.key}]
          {{- end }}
          {{- with .Values.kafka.passwordSecret }}
          - secret:
              name: {{ quote . }}
              items: [{key: password, path: kafka-password}]
          {{- end }}
{{- end -}}
{{- end }}
