{{- define "trainledger.name" -}}
{{- $name := ternary .Release.Name (printf "%s-trainledger" .Release.Name) (contains "trainledger" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, which releases of one name in two namespaces must not share. */}}
{{- define "trainledger.clusterName" -}}
{{ include "trainledger.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "trainledger.selector" -}}
app.kubernetes.io/name: trainledger
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trainledger.labels" -}}
{{ include "trainledger.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "trainledger.metadata" -}}
name: {{ include "trainledger.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "trainledger.labels" . | nindent 2 }}
{{- end }}

{{- define "trainledger.clusterMetadata" -}}
name: {{ include "trainledger.clusterName" . }}
labels: {{- include "trainledger.labels" . | nindent 2 }}
{{- end }}
