# Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
image:
  repository: trainledger
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# [] only observes. [trainjobs] replaces Kubeflow's controller; run `trainledger preflight` first.
manage: []
# [] is the whole cluster. Otherwise jobs are seen, and rights over them granted, in these namespaces alone.
namespaces: []

# Read curves from the first rank's output.
followOutput: false
# A job whose progress stops for this long is stalled; 0 is never.
stallAfter: 15m
# Further output patterns that class a failure, e.g. {name: link-down, class: infrastructure, pattern: "link is down"}.
failurePatterns: []

# When managing: fail a job that has not started after this long, e.g. 30m.
startupDeadline: ""
# When managing: delete a TrainJob this long after it finished, e.g. 24h. Its history stays.
ttlAfterFinished: ""

webhooks:
  # When managing: refuse an invalid job when it is applied. Otherwise it fails afterwards, with the same message.
  enabled: true

# Port 8443 serves the API over TLS, and when managing the hooks and progress reports too.
tls:
  # A Secret with tls.crt, tls.key and ca.crt for <service>.<namespace>.svc. Without one, trainledger makes its own.
  existingSecret: ""

crds:
  # Only for clusters without Kubeflow's, which Helm may overwrite. It acts on install alone; to upgrade them, run
  # `kubectl apply --server-side -f deploy/crds`.
  install: false

runtimes:
  # The built-in ClusterTrainingRuntimes. Several have the same names as Kubeflow's.
  install: false

clientConfigMap:
  # Kubeflow's Python client warns unless it finds a version in the namespace kubeflow-system, which must exist.
  install: false

persistence:
  size: 10Gi
  # SQLite needs a block volume, not NFS. Empty is the cluster's default class.
  storageClass: ""
  existingClaim: ""

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
