apiVersion: v2
name: mpijob-crds
description: MPIJob, for clusters with neither the training operator's CRD nor mpi-operator's
version: 0.1.0
