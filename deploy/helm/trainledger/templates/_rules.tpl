{{- define "trainledger.clusterRules" -}}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if has "trainjobs" .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [get]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
{{- end }}
{{- if without .Values.manage "experiments" }}
# Kubeflow's controller may hold its Lease in any namespace.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [trainer.kubeflow.org], verbs: [list]}
{{- end }}
{{- if has "experiments" .Values.manage }}
# While this exists, Experiments are Katib's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [katib.kubeflow.org]
  verbs: [get]
{{- end }}
{{- if and .Values.manage .Values.webhooks.enabled }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ include "trainledger.clusterName" . }}]
  verbs: [get, patch]
{{- end }}
{{- end }}

{{/* Some clusters ask for `update` on an owner's finalizers before a reference to it may block deletion. */}}
{{- define "trainledger.namespacedRules" -}}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainingruntimes, optimizationjobs], verbs: [list, watch]}
- {apiGroups: [kubeflow.org], resources: [experiments, trials], verbs: [list, watch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, services, events], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- if .Values.manage }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if has "trainjobs" .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/status], verbs: [patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/finalizers], verbs: [update]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, create, patch, delete]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/finalizers], verbs: [update]}
# MPI's key pair is written once and never read back.
- {apiGroups: [""], resources: [services, secrets], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
- {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get, create, patch]}
{{- if .Values.ttlAfterFinished }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [delete]}
{{- end }}
{{- end }}
{{- if without .Values.manage "trainjobs" }}
# The trials of either kind of study.
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, create, patch, delete]}
{{- end }}
{{- if has "experiments" .Values.manage }}
# The spec is patched to store its defaults.
- {apiGroups: [kubeflow.org], resources: [experiments, experiments/status, trials/status], verbs: [patch]}
- {apiGroups: [kubeflow.org], resources: [experiments/finalizers], verbs: [update]}
- {apiGroups: [kubeflow.org], resources: [trials], verbs: [get, create]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, create, patch, delete]}
# A trial template may be in one.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{- end }}
{{- if has "optimizationjobs" .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs/status], verbs: [patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs/finalizers], verbs: [update]}
{{- end }}
{{- end }}
