{{- if .Values.failurePatterns }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
data:
  failure-patterns.yaml: {{ toYaml .Values.failurePatterns | quote }}
{{- end }}
