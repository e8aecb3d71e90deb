apiVersion: v2
name: xgboostjob-crds
description: XGBoostJob, for clusters without the training operator's CRD
version: 0.1.0
