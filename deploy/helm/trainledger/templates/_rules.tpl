{{/* Every kind of job of kubeflow.org, separated by commas. */}}
{{- define "trainledger.allLegacyKinds" -}}
pytorchjobs, jaxjobs, tfjobs, xgboostjobs, paddlejobs, mpijobs
{{- end }}

{{/* Those that are managed. */}}
{{- define "trainledger.legacyKinds" -}}
{{ without .Values.manage "trainjobs" "experiments" "optimizationjobs" | join ", " }}
{{- end }}

{{- define "trainledger.clusterRules" -}}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if has "trainjobs" .Values.manage }}
# A runtime is patched only to remove the finalizer that Kubeflow's controller left on it.
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [get, patch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
{{- end }}
{{- if .Values.manage }}
# Kubeflow's controllers and other installations may hold their Leases in any namespace.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
{{- end }}
{{- if has "experiments" .Values.manage }}
# While this exists, Experiments are Katib's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [katib.kubeflow.org]
  verbs: [get]
{{- end }}
{{- if include "trainledger.legacyKinds" . }}
# While this exists, the jobs of kubeflow.org are the training operator's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [validator.training-operator.kubeflow.org]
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
- {apiGroups: [kubeflow.org], resources: [{{ include "trainledger.allLegacyKinds" . }}, experiments, trials], verbs: [list, watch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, services, events], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- if .Values.manage }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- if has "trainjobs" .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get, patch]}
# A job that changes while it is handed back is read again. One that goes on with fewer nodes is patched.
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/status], verbs: [patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/finalizers], verbs: [update]}
{{- if .Values.ttlAfterFinished }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [delete]}
{{- end }}
{{- end }}
{{- if or (has "trainjobs" .Values.manage) (has "mpijobs" .Values.manage) }}
# The keys of MPI and Flux are written once and never read back.
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}
{{- range without .Values.manage "trainjobs" "experiments" "optimizationjobs" }}
# A job is patched to give it a runPolicy, and deleted for its own TTL.
- {apiGroups: [kubeflow.org], resources: [{{ . }}], verbs: [patch, delete]}
- {apiGroups: [kubeflow.org], resources: [{{ . }}/status], verbs: [patch]}
- {apiGroups: [kubeflow.org], resources: [{{ . }}/finalizers], verbs: [update]}
{{- end }}
{{- if include "trainledger.legacyKinds" . }}
# Workers are labelled with their index.
- {apiGroups: [""], resources: [pods], verbs: [patch]}
{{- end }}
{{- if without .Values.manage "optimizationjobs" }}
# Any job may ask for recovery, which deletes its pods on a lost node by force. Pods that the training operator left
# are stopped too, and so are those of a pruned trial that trains on.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
{{- if without .Values.manage "experiments" "optimizationjobs" }}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, create, patch, delete]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/finalizers], verbs: [update]}
# JobSet never takes a node selector off a suspended Job, so such a Job is made anew.
- {apiGroups: [batch], resources: [jobs], verbs: [delete]}
- {apiGroups: [""], resources: [services], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
- {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get, create, patch]}
{{- end }}
{{- if or (has "experiments" .Values.manage) (has "optimizationjobs" .Values.manage) }}
# The trials of either kind of study.
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, create, patch, delete]}
# Population-based training keeps its checkpoints on one.
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create]}
{{- end }}
{{- if has "experiments" .Values.manage }}
# The spec is patched to store its defaults, and both kinds to remove Katib's finalizers.
- {apiGroups: [kubeflow.org], resources: [experiments, experiments/status, trials, trials/status], verbs: [patch]}
- {apiGroups: [kubeflow.org], resources: [experiments/finalizers], verbs: [update]}
- {apiGroups: [kubeflow.org], resources: [trials], verbs: [get, create]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, create, patch, delete]}
- {apiGroups: [kubeflow.org], resources: [{{ include "trainledger.allLegacyKinds" . }}], verbs: [get, create, patch, delete]}
# A trial template may be in one.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{- end }}
{{- if has "optimizationjobs" .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs/status], verbs: [patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs/finalizers], verbs: [update]}
{{- end }}
{{- end }}
