apiVersion: v2
name: experiment-crds
description: Experiment and Trial, for clusters without Katib's CRDs
version: 0.1.0
