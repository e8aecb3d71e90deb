# For clusters without Kubeflow's CRDs. The JobSet is kept as given; the hooks and the controller check it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertrainingruntimes.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  scope: Cluster
  names:
    kind: ClusterTrainingRuntime
    listKind: ClusterTrainingRuntimeList
    plural: clustertrainingruntimes
    singular: clustertrainingruntime
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Framework, type: string, jsonPath: '.metadata.labels.trainer\.kubeflow\.org/framework'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A template for the TrainJobs of any namespace.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [template]
              properties:
                mlPolicy:
                  description: How many nodes there are, and how their processes find each other.
                  type: object
                  x-kubernetes-validations:
                    - rule: >-
                        (has(self.jax) ? 1 : 0) + (has(self.torch) ? 1 : 0) + (has(self.mpi) ? 1 : 0) +
                        (has(self.xgboost) ? 1 : 0) + (has(self.flux) ? 1 : 0) < 2
                      message: may have only one of jax, torch, mpi, xgboost and flux
                  properties:
                    numNodes: {type: integer, format: int32, minimum: 0}
                    jax: {type: object}
                    xgboost: {type: object}
                    torch: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    flux: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    mpi:
                      type: object
                      properties:
                        numProcPerNode: {type: integer, format: int32, minimum: 1, default: 1}
                        mpiImplementation: {type: string, enum: [OpenMPI], default: OpenMPI}
                        sshAuthMountPath: {type: string, default: /root/.ssh}
                        runLauncherAsNode: {type: boolean, default: false}
                podGroupPolicy:
                  description: The gang scheduler that places all pods at once.
                  type: object
                  properties:
                    coscheduling:
                      type: object
                      properties:
                        scheduleTimeoutSeconds: {type: integer, format: int32, default: 60}
                    volcano:
                      type: object
                      properties:
                        networkTopology:
                          type: object
                          properties:
                            mode: {type: string, enum: [hard, soft], default: hard}
                            highestTierAllowed: {type: integer, default: 1}
                template:
                  description: The metadata and spec of a JobSet.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
