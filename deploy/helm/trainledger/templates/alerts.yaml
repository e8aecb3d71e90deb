{{- if .Values.monitoring.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "trainledger.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labelsWith" (list . .Values.monitoring.rules.labels) | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
