# Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
image:
  repository: trainledger
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The kinds to be the controller of: trainjobs, pytorchjobs, jaxjobs, tfjobs, xgboostjobs, paddlejobs, mpijobs,
# experiments, optimizationjobs. The others are only observed, and so is one of these while its own controller is there.
# Run `trainledger preflight` first.
manage: []
# [] is the whole cluster. Otherwise jobs are seen, and rights over them granted, in these namespaces alone.
namespaces: []

# Stream the first rank's output for its curves, and keep the end of every other pod's. A job's annotation
# trainledger/output can ask for all or none.
followOutput: true
# Budgets for kept output, before compression: of the whole store, and of each job.
outputSize: 1Gi
jobOutputSize: 64Mi
# A job whose progress stops for this long is stalled. auto learns each job's rhythm, and 0 is never.
stallAfter: auto
# Restart every job that crashes, hangs or loses a node, unless its annotation trainledger/recovery is "false". Otherwise
# only those with "true" are. Of a kind that is not managed, the timeline only says what would have been done.
recovery: false
# Further output patterns that class a failure, e.g. {name: link-down, class: infrastructure, pattern: "link is down"}.
failurePatterns: []

# When managing jobs of any kind: fail one that has not started after this long, e.g. 30m.
startupDeadline: ""
# When managing trainjobs: delete a TrainJob this long after it finished, e.g. 24h. Its history stays.
ttlAfterFinished: ""
# When managing jobs of kubeflow.org, such as pytorchjobs: give each a PodGroup. volcano, or the name of a scheduler with
# coscheduling.
gangScheduler: ""

# Import the curves of Katib's finished trials from its DB manager, e.g. katib-db-manager.kubeflow:6789.
katibDbManager: ""

webhooks:
  # When managing: refuse an invalid job or study when it is applied. Otherwise it fails afterwards, with the same message.
  enabled: true

# Ports 8080 and 8443 serve the API over TLS, and 8443, when managing, the hooks and progress reports too.
tls:
  # A Secret with tls.crt, tls.key and ca.crt for <service>.<namespace>.svc. Without one, trainledger makes its own.
  existingSecret: ""

# Port 8080, the probes, the scrape and writes between replicas use plain HTTP, tokens included. For a mesh that
# encrypts them. `kubectl port-forward` does not need it.
plainHttp: false

# Each only for a cluster without Kubeflow's own, which Helm may overwrite. They act on install alone; to add or upgrade
# some later, run `kubectl apply --server-side -f PATH`.
crds:
  # TrainJob and its runtimes: deploy/crds
  install: false
  # Experiment and Trial: deploy/crds/studies/experiments.yaml
  experiments: false
  # OptimizationJob: deploy/crds/studies/optimizationjobs.yaml
  optimizationJobs: false
  # PyTorchJob: deploy/crds/legacy/pytorchjobs.yaml
  pytorchJobs: false
  # JAXJob: deploy/crds/legacy/jaxjobs.yaml
  jaxJobs: false
  # TFJob: deploy/crds/legacy/tfjobs.yaml
  tfJobs: false
  # XGBoostJob: deploy/crds/legacy/xgboostjobs.yaml
  xgboostJobs: false
  # PaddleJob: deploy/crds/legacy/paddlejobs.yaml
  paddleJobs: false
  # MPIJob, both v1 and v2beta1: deploy/crds/legacy/mpijobs.yaml
  mpiJobs: false

runtimes:
  # The built-in ClusterTrainingRuntimes. Several have the same names as Kubeflow's.
  install: false

clientConfigMap:
  # Kubeflow's Python client warns unless it finds a version in the namespace kubeflow-system, which must exist.
  install: false

# Up to five job labels that become metric labels, to route alerts by, e.g. [team, kueue.x-k8s.io/queue-name].
metricLabels: []

# Post each failure, recovery, stall and quarantine to a webhook.
notify:
  # A Secret with its http or https URL, which is read at start-up.
  existingSecret: ""
  urlKey: url

monitoring:
  # Needs the Prometheus Operator, as do the rules. Its token may list jobs and studies.
  serviceMonitor:
    enabled: false
    interval: 30s
    # Whatever your Prometheus selects by, e.g. {release: kube-prometheus-stack}.
    labels: {}
    # A Secret whose key `token` has those rights. Without one, the chart makes an account and a token.
    existingSecret: ""
    # A Secret with the ca.crt to check trainledger by. Empty is tls.existingSecret; with neither, it is not checked.
    caSecret: ""
  rules:
    enabled: false
    labels: {}
  # ConfigMaps for Grafana's sidecar.
  dashboards:
    enabled: false
    # Where the sidecar looks. Empty is the release's namespace.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}

# More than one needs postgres.existingSecret and tls.existingSecret.
replicas: 1

# Keeps the log in PostgreSQL instead of SQLite.
postgres:
  # A Secret with a postgresql:// URL. Give the password under a key of its own, to keep it off the command line.
  existingSecret: ""
  urlKey: url
  passwordKey: password
  # A Secret with the ca.crt that the server must prove itself by. Without one it needs a public authority's
  # certificate, unless the URL has an sslmode.
  caSecret: ""

# Prune the history of deleted jobs and studies. With neither, it is kept for ever.
retention:
  # e.g. 90d
  age: ""
  # Of the store, e.g. 8Gi.
  size: ""

# Holds SQLite's file and trainledger's own TLS authority. Not used with both postgres.existingSecret and
# tls.existingSecret.
persistence:
  size: 10Gi
  # SQLite needs a block volume, not NFS. Empty is the cluster's default class.
  storageClass: ""
  existingClaim: ""

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# true leaves the pod's user and groups to the cluster, and false makes them 65532. auto looks for OpenShift's API.
openShift: auto
# Replaces fields of the pod's securityContext, e.g. {runAsUser: 1000, fsGroup: 1000}.
podSecurityContext: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
