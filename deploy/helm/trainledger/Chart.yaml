apiVersion: v2
name: trainledger
description: History, reasons and metrics for Kubeflow training jobs, and optionally their controller
version: 0.1.0
appVersion: 0.1.0
dependencies:
  - {name: crds, version: 0.1.0, condition: crds.install}
