# For clusters without the training operator's CRDs. A spec is stored as given; the hook and the controller check it.
# There is no scale subresource, because a job keeps the number of replicas that it was made with.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tfjobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: TFJob, listKind: TFJobList, plural: tfjobs, singular: tfjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: TensorFlow processes that train together.
          type: object
          required: [spec]
          properties:
            spec:
              description: The run policy and the number of dynamic Workers may change, and a suspended job's placement.
              type: object
              required: [tfReplicaSpecs]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                tfReplicaSpecs:
                  description: Any of Chief, Master, Worker, PS and Evaluator, each with replicas, restartPolicy and a pod template.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                runPolicy:
                  description: Suspension, limits, gang scheduling, and what is removed at the end.
                  type: object
                  # Kubeflow's client cannot read a job without it.
                  default: {}
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    suspend: {type: boolean, description: Stops the pods. A resume starts the deadline anew.}
                    activeDeadlineSeconds: {type: integer, description: The job fails this long after its start.}
                    backoffLimit: {type: integer, description: The job fails at this many restarts of all its pods.}
                    ttlSecondsAfterFinished: {type: integer, description: The job is deleted this long after its end.}
                    cleanPodPolicy: {type: string, description: "All removes the ended pods too; running ones are always stopped."}
            status:
              description: Conditions, times, and the counts of pods.
              type: object
              x-kubernetes-preserve-unknown-fields: true
