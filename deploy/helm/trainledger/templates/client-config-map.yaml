{{- if .Values.clientConfigMap.install }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeflow-trainer-public
  namespace: kubeflow-system
  labels: {{- include "trainledger.labels" . | nindent 4 }}
data:
  # The release whose API trainledger implements.
  kubeflow_trainer_version: v2.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainledger-client-version
  namespace: kubeflow-system
  labels: {{- include "trainledger.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubeflow-trainer-public], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainledger-client-version
  namespace: kubeflow-system
  labels: {{- include "trainledger.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainledger-client-version}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
