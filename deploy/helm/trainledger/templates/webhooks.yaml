{{- define "trainledger.hook" -}}
{{- $path := printf "/admission/%s" .verb }}
{{- $kind := eq .verb "validate" | ternary "ValidatingWebhookConfiguration" "MutatingWebhookConfiguration" }}
{{- range (lookup "admissionregistration.k8s.io/v1" $kind "" (include "trainledger.clusterName" .root)).webhooks }}
{{- $path = dig "clientConfig" "service" "path" $path . }}
{{- end -}}
name: {{ .verb }}.trainledger.trainer.kubeflow.org
admissionReviewVersions: [v1]
sideEffects: None
# What gets past an absent hook fails with the same message, so an outage need not block anyone.
failurePolicy: Ignore
timeoutSeconds: 5
# trainledger keeps caBundle current, and ends the path with a secret, which an upgrade must leave there.
clientConfig:
  service:
    name: {{ include "trainledger.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    port: 8443
    path: {{ quote $path }}
rules:
  {{- $versions := dict "trainjobs" "v1alpha1" "optimizationjobs" "v1alpha1" "experiments" "v1beta1" "mpijobs" "v1, v2beta1" }}
  {{- range .kinds }}
  - apiGroups: [{{ has . (list "trainjobs" "optimizationjobs") | ternary "trainer.kubeflow.org" "kubeflow.org" }}]
    apiVersions: [{{ get $versions . | default "v1" }}]
    operations: [CREATE, UPDATE]
    {{- if and (eq . "trainjobs") (eq $.verb "validate") }}
    resources: [trainjobs, trainingruntimes, clustertrainingruntimes]
    {{- else }}
    resources: [{{ . }}]
    {{- end }}
  {{- end }}
{{- with .root.Values.namespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- end }}

{{- if and .Values.manage .Values.webhooks.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
webhooks:
  - {{ include "trainledger.hook" (dict "root" . "verb" "validate" "kinds" .Values.manage) | indent 4 | trim }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "trainledger.clusterMetadata" . | nindent 2 }}
webhooks:
  {{- $mutated := .Values.manage }}
  {{- range include "trainledger.allLegacyKinds" . | splitList ", " }}
  {{- $mutated = without $mutated . }}
  {{- end }}
  - {{ include "trainledger.hook" (dict "root" . "verb" "mutate" "kinds" $mutated) | indent 4 | trim }}
{{- end }}
