apiVersion: v2
name: tfjob-crds
description: TFJob, for clusters without the training operator's CRD
version: 0.1.0
