apiVersion: v2
name: trainledger
description: History, reasons and metrics for Kubeflow training jobs, and optionally their controller
version: 0.1.0
appVersion: 0.1.0
dependencies:
  - {name: trainjob-crds, version: 0.1.0, condition: crds.install}
  - {name: experiment-crds, version: 0.1.0, condition: crds.experiments}
  - {name: optimizationjob-crds, version: 0.1.0, condition: crds.optimizationJobs}
  - {name: pytorchjob-crds, version: 0.1.0, condition: crds.pytorchJobs}
  - {name: jaxjob-crds, version: 0.1.0, condition: crds.jaxJobs}
  - {name: tfjob-crds, version: 0.1.0, condition: crds.tfJobs}
  - {name: xgboostjob-crds, version: 0.1.0, condition: crds.xgboostJobs}
  - {name: paddlejob-crds, version: 0.1.0, condition: crds.paddleJobs}
  - {name: mpijob-crds, version: 0.1.0, condition: crds.mpiJobs}
