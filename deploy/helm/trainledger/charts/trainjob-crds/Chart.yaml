# Helm installs a crds/ directory before the runtimes that need it and never deletes it, but only a subchart's can be
# switched off.
apiVersion: v2
name: trainjob-crds
description: TrainJob and its runtimes, for clusters without Kubeflow's CRDs
version: 0.1.0
