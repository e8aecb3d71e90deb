apiVersion: v2
name: jaxjob-crds
description: JAXJob, for clusters without the training operator's CRD
version: 0.1.0
