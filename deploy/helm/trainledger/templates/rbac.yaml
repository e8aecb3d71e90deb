apiVersion: v1
kind: ServiceAccount
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
rules:
  {{- include "trainledger.clusterRules" . | nindent 2 }}
  {{- if not .Values.namespaces }}
  {{- include "trainledger.namespacedRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "trainledger.clusterName" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "trainledger.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.manage }}
{{- $lease := printf "%s.lease" (include "trainledger.name" .) }}
---
# The Lease is named after the store, so the rule cannot name it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $lease }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $lease }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trainledger.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $lease }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "trainledger.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "trainledger.clusterMetadata" $ | nindent 2 }}
  namespace: {{ quote . }}
rules: {{- include "trainledger.namespacedRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "trainledger.clusterMetadata" $ | nindent 2 }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "trainledger.clusterName" $ }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "trainledger.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
