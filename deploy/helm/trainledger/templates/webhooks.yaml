{{- define "trainledger.hook" -}}
name: {{ .verb }}.trainledger.trainer.kubeflow.org
admissionReviewVersions: [v1]
sideEffects: None
# A job that gets past an absent hook fails with the same message, so an outage need not block anyone.
failurePolicy: Ignore
timeoutSeconds: 5
# trainledger keeps caBundle current.
clientConfig:
  service:
    name: {{ include "trainledger.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    port: 8443
    path: /admission/{{ .verb }}
rules:
  - apiGroups: [trainer.kubeflow.org]
    apiVersions: [v1alpha1]
    operations: [CREATE, UPDATE]
    resources: {{ toJson .resources }}
{{- with .root.Values.namespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- end }}

{{- if and .Values.manage .Values.webhooks.enabled }}
{{- $validated := list "trainjobs" "trainingruntimes" "clustertrainingruntimes" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
webhooks:
  - {{ include "trainledger.hook" (dict "root" . "verb" "validate" "resources" $validated) | indent 4 | trim }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
webhooks:
  - {{ include "trainledger.hook" (dict "root" . "verb" "mutate" "resources" (list "trainjobs")) | indent 4 | trim }}
{{- end }}
