apiVersion: v2
name: pytorchjob-crds
description: PyTorchJob, for clusters without the training operator's CRD
version: 0.1.0
