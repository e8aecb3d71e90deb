{{- define "trainledger.clusterRules" -}}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [get]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
# Kubeflow's controller may hold its Lease in any namespace.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [trainer.kubeflow.org], verbs: [list]}
{{- if .Values.webhooks.enabled }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ include "trainledger.clusterName" . }}]
  verbs: [get, patch]
{{- end }}
{{- end }}
{{- end }}

{{- define "trainledger.namespacedRules" -}}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainingruntimes], verbs: [list, watch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, services, events], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- if .Values.manage }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/status], verbs: [patch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, create, patch, delete]}
# Some clusters ask for these before an owner reference may block deletion.
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs/finalizers], verbs: [update]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/finalizers], verbs: [update]}
# MPI's key pair is written once and never read back.
- {apiGroups: [""], resources: [services, events, secrets], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
- {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get, create, patch]}
{{- if .Values.ttlAfterFinished }}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [delete]}
{{- end }}
{{- end }}
{{- end }}
