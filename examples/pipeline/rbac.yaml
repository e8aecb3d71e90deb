# What a launcher step needs, in the namespace of its jobs:
#   kubectl apply --namespace NAMESPACE -f examples/pipeline/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainledger-launcher
rules:
  # An apply is a patch, which needs `create` as well when the job is new.
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainledger-launcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trainledger-launcher
# The accounts of this namespace that steps run as: in a standalone Kubeflow Pipelines, and in a Kubeflow profile.
subjects:
  - {kind: ServiceAccount, name: pipeline-runner}
  - {kind: ServiceAccount, name: default-editor}
