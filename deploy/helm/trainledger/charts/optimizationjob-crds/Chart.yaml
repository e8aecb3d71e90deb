apiVersion: v2
name: optimizationjob-crds
description: OptimizationJob, for clusters whose Kubeflow lacks it
version: 0.1.0
