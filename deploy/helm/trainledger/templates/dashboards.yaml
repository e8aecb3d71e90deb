{{- $settings := .Values.monitoring.dashboards }}
{{- if $settings.enabled }}
{{- range $path, $_ := .Files.Glob "monitoring/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trainledger.clusterName" $ }}.{{ base $path | trimPrefix "trainledger-" | trimSuffix ".json" }}
  namespace: {{ $settings.namespace | default $.Release.Namespace | quote }}
  labels: {{- include "trainledger.labelsWith" (list $ $settings.labels) | nindent 4 }}
  annotations: {{- toYaml $settings.annotations | nindent 4 }}
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
