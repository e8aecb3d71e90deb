apiVersion: v2
name: paddlejob-crds
description: PaddleJob, for clusters without the training operator's CRD
version: 0.1.0
