{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the database is away no replica is ready, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "trainledger.selector" . | nindent 6 }}
{{- end }}
