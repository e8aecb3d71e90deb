# For clusters without the training operator's CRDs. A spec is stored as given; the hook and the controller check it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: paddlejobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: PaddleJob, listKind: PaddleJobList, plural: paddlejobs, singular: paddlejob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.paddleReplicaSpecs.Worker.replicas
          statusReplicasPath: .status.replicaStatuses.Worker.active
          labelSelectorPath: .status.replicaStatuses.Worker.selector
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: PaddlePaddle processes that train together.
          type: object
          required: [spec]
          properties:
            spec:
              description: >-
                Only the run policy may change, the number of an elastic job's Workers, and the pods' placement while
                the job is suspended.
              type: object
              required: [paddleReplicaSpecs]
              x-kubernetes-preserve-unknown-fields: true
              # Stated here because a write to the scale subresource does not reach the hook.
              x-kubernetes-validations:
                - rule: >-
                    self.paddleReplicaSpecs.?Worker.?replicas.orValue(1) ==
                    oldSelf.paddleReplicaSpecs.?Worker.?replicas.orValue(1) ||
                    has(self.elasticPolicy) && [self.paddleReplicaSpecs.?Worker.?replicas.orValue(1)].all(workers,
                    workers >= self.elasticPolicy.?minReplicas.or(self.elasticPolicy.?maxReplicas).orValue(1) &&
                    workers <= self.elasticPolicy.?maxReplicas.or(self.elasticPolicy.?minReplicas).orValue(workers))
                  fieldPath: .paddleReplicaSpecs.Worker.replicas
                  message: cannot be changed, except within the minReplicas and maxReplicas of an elasticPolicy
              properties:
                paddleReplicaSpecs:
                  description: A Master, Workers, or both, each with replicas, restartPolicy and a pod template.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    Worker:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        replicas: {type: integer}
                elasticPolicy:
                  description: The sizes that the job may be given.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    minReplicas: {type: integer}
                    maxReplicas: {type: integer}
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
