{{/* Not empty if something must outlive the pod: SQLite's file, or a TLS authority that running jobs trust. */}}
{{- define "trainledger.needsVolume" -}}
{{- if not (and .Values.postgres.existingSecret .Values.tls.existingSecret) }}true{{ end -}}
{{- end }}
