{{- $settings := .Values.monitoring.serviceMonitor }}
{{- if $settings.enabled }}
{{- $name := include "trainledger.name" . }}
{{- $scraper := printf "%s-scraper" $name }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labelsWith" (list . $settings.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "trainledger.selector" . | nindent 6 }}
  endpoints:
    - path: /metrics
      interval: {{ $settings.interval | quote }}
      # Otherwise every job would seem to be in trainledger's own namespace.
      honorLabels: true
      authorization:
        credentials: {name: {{ $settings.existingSecret | default $scraper | quote }}, key: token}
      {{- if .Values.plainHttp }}
      port: http
      {{- else }}
      port: https
      scheme: https
      tlsConfig:
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
        {{- with $settings.caSecret | default .Values.tls.existingSecret }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
        {{- else }}
        # trainledger's own authority is in no Secret, so Prometheus cannot check it.
        insecureSkipVerify: true
        {{- end }}
      {{- end }}
{{- if not $settings.existingSecret }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
# Kubernetes fills in the token.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $scraper }}
{{- $role := printf "%s.scraper" (include "trainledger.clusterName" .) }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "trainledger.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs, optimizationjobs], verbs: [list]}
  - {apiGroups: [kubeflow.org], resources: [experiments, {{ include "trainledger.allLegacyKinds" $ }}], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "trainledger.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $scraper }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
