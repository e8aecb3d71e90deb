# For clusters without Kubeflow's CRD of this kind. The hooks and the controller check the bounds and the template.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: optimizationjobs.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  scope: Namespaced
  names: {kind: OptimizationJob, listKind: OptimizationJobList, plural: optimizationjobs, singular: optimizationjob}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Max, type: integer, jsonPath: .spec.numTrials}
        - {name: Best, type: string, jsonPath: .status.result.trainJobName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A search for the parameters that give a TrainJob the best objective.
          type: object
          required: [spec]
          properties:
            spec:
              description: Nothing in it may change, except that numTrials may rise.
              type: object
              required: [objectives, parameters, trainJobTemplate]
              x-kubernetes-validations:
                - rule: >-
                    self.objectives == oldSelf.objectives && self.searchAlgorithm == oldSelf.searchAlgorithm &&
                    self.parameters == oldSelf.parameters && self.parallelTrials == oldSelf.parallelTrials &&
                    self.trainJobTemplate == oldSelf.trainJobTemplate && self.numTrials >= oldSelf.numTrials
                  message: is immutable, except that numTrials may rise
                - {rule: self.numTrials >= self.parallelTrials, fieldPath: .parallelTrials, message: exceeds numTrials}
              properties:
                objectives:
                  description: The metrics by which trials are compared. The first decides which one is the result.
                  type: array
                  minItems: 1
                  maxItems: 4
                  items:
                    type: object
                    required: [metric]
                    properties:
                      metric: &word {type: string, minLength: 1, maxLength: 64}
                      direction: {type: string, enum: [Minimize, Maximize], default: Minimize}
                searchAlgorithm:
                  description: The annotation trainledger/sampler offers others.
                  type: object
                  minProperties: 1
                  maxProperties: 1
                  default: {random: {}}
                  properties:
                    random:
                      type: object
                      properties:
                        seed: {type: integer, format: int64}
                    grid: {type: object}
                parameters:
                  description: Each reaches a trial as KUBEFLOW_TRAINER_OPT_<name>.
                  type: array
                  minItems: 1
                  maxItems: 100
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, searchSpace]
                    properties:
                      name: *word
                      searchSpace:
                        type: object
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          uniform: &range
                            type: object
                            required: [min, max]
                            properties:
                              min: *word
                              max: *word
                              type: {type: string, enum: [Float, Int], default: Float}
                          logUniform: *range
                          categorical:
                            type: object
                            required: [choices]
                            properties:
                              choices:
                                type: array
                                minItems: 1
                                maxItems: 100
                                x-kubernetes-list-type: set
                                items: {type: string, maxLength: 64}
                numTrials: &count {type: integer, format: int32, minimum: 1, maximum: 100, default: 1}
                parallelTrials: *count
                trainJobTemplate:
                  description: A TrainJob without a name or a namespace.
                  type: object
                  required: [spec]
                  properties:
                    metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
                result:
                  description: The best trial.
                  type: object
                  required: [trainJobName]
                  properties:
                    trainJobName: {type: string}
                    parameters:
                      type: array
                      maxItems: 100
                      items:
                        type: object
                        required: [name, value]
                        properties:
                          name: {type: string}
                          value: {type: string}
